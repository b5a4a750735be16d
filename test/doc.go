// Package test checks Kerf from outside, through its binaries and public
// protocols. Tests that need other programs or outside data have the build tag
// "external".
package test
