# `cordon verify`
