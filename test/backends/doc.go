// Package backends checks the journal, the catalog and the store on real
// servers, under the build tag cluster, and Kerf on a fake Kafka without it.
package backends
