//go:build gcs

package cloud

// Google's client brings gRPC and its service mesh, whose set-up would slow the
// start of every command.
import _ "gocloud.dev/blob/gcsblob" // gs://
