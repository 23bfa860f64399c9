#pragma once

#define CORDON_VERSION "0.1.0"
