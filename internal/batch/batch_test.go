package batch_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	journalv1 "github.com/kerflog/kerf/gen/kerf/journal/v1"
	"github.com/kerflog/kerf/internal/batch"
	"github.com/kerflog/kerf/internal/entry"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/journal"
	"github.com/kerflog/kerf/internal/labels"
)

type row struct {
	stream labels.Set
	entry.Entry
}

func randomRows(seed uint64, n int) []row {
	rng := rand.New(rand.NewPCG(seed, 0))
	rows := make([]row, n)
	for i := range rows {
		line := make([]byte, rng.IntN(2000))
		for j := range line {
			line[j] = byte(rng.IntN(1 + int(seed%2)*255)) // odd seeds do not compress
		}
		rows[i] = row{
			labels.FromStrings(labels.App, fmt.Sprint("app", rng.IntN(3)), "pod", fmt.Sprint(rng.IntN(9))),
			entry.Entry{Time: int64(i), Line: string(line), Metadata: labels.FromStrings("n", fmt.Sprint(i))},
		}
	}
	return rows
}

func build(tenant string, router batch.Router, key batch.Key, rows []row, skip func(row) bool) []journal.Record {
	var b batch.Builder
	b.Reset(tenant, router)
	for _, r := range rows {
		if b.Stream(r.stream); skip != nil && skip(r) {
			b.Skip(r.Entry)
		} else {
			b.Add(r.Entry)
		}
	}
	return b.Finish(key)
}

func decode(t *testing.T, record []byte) *batch.Batch {
	t.Helper()
	b, err := new(batch.Decoder).Decode(record)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRoundTripKeepsEachStreamInOrderOnOnePartition(t *testing.T) {
	router := batch.Router{Partitions: 8, Spread: 2}
	for seed := range uint64(4) {
		rows := randomRows(seed, 8000)
		rows[100].Line = strings.Repeat("x", 2*batch.MaxBytes)
		want, got := map[labels.Set][]entry.Entry{}, map[labels.Set][]entry.Entry{}
		for _, r := range rows {
			want[r.stream] = append(want[r.stream], r.Entry)
		}
		ids := map[[16]byte]bool{}
		for _, record := range build("acme", router, batch.RandomKey(), rows, nil) {
			b := decode(t, record.Value)
			if b.Tenant != "acme" || ids[b.ID] || len(record.Value) > batch.MaxBytes && b.Len() > 1 {
				t.Fatalf("seed %d: tenant %q, id %x, %d bytes", seed, b.Tenant, b.ID, len(record.Value))
			}
			ids[b.ID] = true
			seen := map[labels.Set]bool{}
			for stream, entries := range b.Streams() {
				if seen[stream] || router.Partition("acme", stream) != record.Partition {
					t.Fatalf("seed %d: %s is repeated or misplaced", seed, stream)
				}
				seen[stream], got[stream] = true, append(got[stream], entries...)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: the entries differ", seed)
		}
	}
}

func TestAnAppUsesFewPartitions(t *testing.T) {
	used := map[uint32]bool{}
	for pod := range 200 {
		stream := labels.FromStrings(labels.App, "web", "pod", fmt.Sprint(pod))
		used[batch.Router{Partitions: 64, Spread: 3}.Partition("acme", stream)] = true
	}
	if len(used) != 3 {
		t.Errorf("the app uses %d partitions, want 3", len(used))
	}
}

func TestARetryPutsEachEntryUnderTheSameID(t *testing.T) {
	rows := randomRows(2, 4000)
	idOf := func(skip func(row) bool) map[int64][16]byte {
		ids := map[int64][16]byte{}
		for _, record := range build("acme", batch.Router{Partitions: 2}, batch.NamedKey("k"), rows, skip) {
			b := decode(t, record.Value)
			for _, entries := range b.Streams() {
				for _, e := range entries {
					ids[e.Time] = b.ID
				}
			}
		}
		return ids
	}
	first, retry := idOf(nil), idOf(func(r row) bool { return r.Time < 1500 })
	if len(retry) != 2500 {
		t.Fatalf("the retry has %d entries, want 2500", len(retry))
	}
	for time, id := range retry {
		if first[time] != id {
			t.Fatalf("entry %d moved to another batch", time)
		}
	}
}

func TestIDsDifferByTenantAndKey(t *testing.T) {
	ids := map[[16]byte]bool{}
	for _, tenant := range []string{"a", "b"} {
		for _, key := range []batch.Key{
			batch.NamedKey("x"), batch.NamedKey("y"), batch.RandomKey(), batch.RandomKey(),
			batch.ContentKey("", []byte("x")), batch.ContentKey("", []byte("y")), batch.ContentKey("app=web", []byte("x")),
		} {
			ids[decode(t, build(tenant, batch.Router{}, key, randomRows(0, 1), nil)[0].Value).ID] = true
		}
	}
	if len(ids) != 14 {
		t.Errorf("%d distinct ids, want 14", len(ids))
	}
}

func TestRecordHoldsTheProtobufMessage(t *testing.T) {
	r := row{labels.FromStrings("a", "b"), entry.Entry{Time: -7, Line: "\xff", Metadata: labels.FromStrings("k", "v")}}
	record := build("acme", batch.Router{}, batch.NamedKey("k"), []row{r}, nil)[0].Value
	message, err := proto.Marshal(&journalv1.Batch{Tenant: "acme", Streams: []*journalv1.Stream{{
		Labels:  r.stream.Bytes(),
		Entries: []*journalv1.Entry{{Time: -7, Line: []byte("\xff"), Metadata: r.Metadata.Bytes()}},
	}}})
	if err != nil {
		t.Fatal(err)
	}
	if want := append(binary.AppendUvarint(nil, uint64(len(message))), message...); record[0] != 1 || !bytes.Equal(record[17:], want) {
		t.Errorf("record %x, want codec 1, an id and %x", record, want)
	}
}

func FuzzDecode(f *testing.F) {
	for seed := range uint64(2) {
		f.Add(build("acme", batch.Router{}, batch.NamedKey("k"), randomRows(seed, 3), nil)[0].Value)
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		if _, err := new(batch.Decoder).Decode(record); err != nil && fault.KindOf(err) != fault.Corrupt {
			t.Errorf("%v is not marked corrupt", err)
		}
	})
}
