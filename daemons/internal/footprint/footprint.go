// Package footprint keeps a daemon's resident memory close to what it uses.
//
// With glibc on Linux, importing it has an effect: in a process started as one
// of the daemons, start_linux.c divides the mappings of the program and its
// libraries, and sets up malloc, before Go's runtime starts. No child inherits
// any of that. Elsewhere the package does nothing.
package footprint
