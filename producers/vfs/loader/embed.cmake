# Writes the bytes of the file FROM to the file TO, as the items of an array in C.
file(READ ${FROM} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," numbers "${digits}")
file(WRITE ${TO} "${numbers}\n")
