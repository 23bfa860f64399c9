# The gateway's packet half.
