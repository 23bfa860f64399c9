# `cordon audit`
