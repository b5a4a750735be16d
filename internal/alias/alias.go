// Package alias converts between strings and byte slices without copying.
//
// Lines pass from request bodies to column buffers to query stages billions of
// times, and a copy at each hand-over costs more than the work itself. The
// price is a rule: the bytes must not change while the string is in use, and a
// string that outlives its buffer must be cloned.
package alias

import "unsafe"

// String returns a string that shares b's memory.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns a slice that shares s's memory. It must not be written to.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
