// Package packaging holds what make install and make dist put beside the program,
// the scripts that do so, and their tests. It has no Go code for others to use.
package packaging
