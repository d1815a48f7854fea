# For trees that are built once. Cargo asks the compiler for no list of headers, and ccache shares an
# object only between commands that agree on that.
set(CMAKE_DEPFILE_FLAGS_C "")
