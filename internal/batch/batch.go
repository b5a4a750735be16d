// Package batch writes and reads the journal's records.
//
// A record holds one tenant's entries for one partition, as a compressed
// kerf.journal.v1.Batch behind a small header:
//
//	| codec 1 byte | id 16 bytes | length of the Batch, uvarint | the Batch, compressed |
//
// Retries are made harmless here. A Builder cuts a request into batches by its
// content alone, and names each by the tenant, the request's Key and the
// batch's place in the request. A request sent again therefore gives the same
// ids on the same partitions, which drop them, however much of the first
// attempt got through.
package batch

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/pbscan"
)

const (
	// MaxBytes is the most that a record takes, unless it holds one larger
	// entry. It leaves room under Kafka's default limit of 1 MB.
	MaxBytes = 900 << 10

	// maxDecodedBytes keeps a damaged header from asking for any amount of memory.
	maxDecodedBytes = 256 << 20
)

// The codecs. Zero is left out so that zeroed bytes are never a record.
const (
	codecNone = 1
	codecLZ4  = 2
)

const (
	idBytes     = 16
	headerBytes = 1 + idBytes
)

// The fields of kerf.journal.v1.
const (
	tagTenant   = 1<<3 | pbscan.Bytes
	tagStream   = 2<<3 | pbscan.Bytes
	tagLabels   = 1<<3 | pbscan.Bytes
	tagEntry    = 2<<3 | pbscan.Bytes
	tagTime     = 1<<3 | pbscan.Fixed64
	tagLine     = 2<<3 | pbscan.Bytes
	tagMetadata = 3<<3 | pbscan.Bytes
)

// A Key is the identity of a request: two with the same key are one request, sent twice.
type Key [sha256.Size]byte

// NamedKey returns the key of a request that its sender has named.
func NamedKey(idempotencyKey string) Key { return sha256.Sum256([]byte("name:" + idempotencyKey)) }

// ContentKey returns the key of a request that only its content identifies.
// The context is whatever else decides its entries, such as URL parameters.
func ContentKey(context string, body []byte) Key {
	// A sender can collide this fast hash only with requests of its own tenant.
	sum := xxh3.Hash128(body).Bytes()
	text := append(append(make([]byte, 0, 128), "body:"...), sum[:]...)
	return sha256.Sum256(append(text, context...))
}

// RandomKey returns the key of a request that cannot be told from a real repeat.
func RandomKey() (k Key) {
	_, _ = rand.Read(k[:]) // never fails
	return k
}

// id names the piece-th batch of the request on a partition.
func (k Key) id(tenant string, partition, piece uint32) [idBytes]byte {
	text := append(make([]byte, 0, 128), k[:]...)
	text = binary.LittleEndian.AppendUint32(text, partition)
	text = binary.LittleEndian.AppendUint32(text, piece)
	sum := sha256.Sum256(append(text, tenant...))
	return [idBytes]byte(sum[:])
}

// ClearID makes a record one that is never taken for a retry.
func ClearID(record []byte) { clear(record[1:headerBytes]) }

// A Router says which partition takes a stream. A stream always goes to the
// same one, which keeps its order, and an app to few, which keeps its chunks large.
type Router struct {
	Partitions int // of the journal; 0 means 1
	Spread     int // how many of them one app uses; 0 means 1
	// Layouts, oldest first, take the place of Partitions where those can change.
	// A stream then moves at a time of its entries, whenever they are sent.
	Layouts []journal.Layout
	// Spreads, by app and oldest first, take the place of Spread in the same way.
	Spreads map[string][]Spread
	// Uncut makes one uncompressed record a partition, for those that no journal has to take.
	Uncut bool
}

// Partition returns which of Partitions takes a tenant's stream.
func (r Router) Partition(tenant string, stream labels.Set) uint32 {
	if r.Partitions <= 1 {
		return 0
	}
	n := uint64(r.Partitions)
	p := xxh3.HashStringSeed(stream.Get(labels.App), xxh3.HashString(tenant)) % n
	if r.Spread > 1 {
		p += xxh3.HashString(string(stream)) % min(uint64(r.Spread), n)
	}
	return uint32(p % n)
}
