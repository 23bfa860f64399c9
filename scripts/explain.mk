# `cordon explain`
