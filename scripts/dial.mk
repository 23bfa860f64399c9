# The gateway's dialling half.
