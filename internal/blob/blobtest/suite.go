// Package blobtest checks an implementation of blob.Store.
package blobtest

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/fault"
)

// Run runs the suite. Each call of open must return a new, empty store.
func Run(t *testing.T, open func(t *testing.T) blob.Store) {
	for name, test := range map[string]func(*testing.T, blob.Store){
		"ranges come back":             testRanges,
		"an upload shows on commit":    testUpload,
		"an abandoned upload is gone":  testAbandon,
		"objects are listed and freed": testListAndDelete,
		"a key is never a path":        testBadKeys,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t *testing.T, s blob.Store, key string, data []byte) blob.Upload {
	t.Helper()
	u, err := s.Create(t.Context(), key)
	check(t, err)
	for part := range slices.Chunk(data, 70_000) {
		_, err := u.Write(part)
		check(t, err)
	}
	return u
}

// Put stores an object.
func Put(t *testing.T, s blob.Store, key string, data []byte) {
	t.Helper()
	u := begin(t, s, key, data)
	check(t, u.Commit(t.Context()))
	check(t, u.Close())
}

// List returns a store's objects.
func List(t *testing.T, s blob.Store) (objects []blob.Info) {
	t.Helper()
	for info, err := range s.List(t.Context()) {
		check(t, err)
		objects = append(objects, info)
	}
	return objects
}

func wantKind(t *testing.T, err error, want fault.Kind) {
	t.Helper()
	if err == nil || fault.KindOf(err) != want {
		t.Errorf("got error %v, want one of kind %d", err, want)
	}
}

func testRanges(t *testing.T, s blob.Store) {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	Put(t, s, "a.stripe", data)
	for _, r := range [][2]int{{0, len(data)}, {0, 1}, {69_999, 70_001}, {len(data) - 1, len(data)}} {
		got := make([]byte, r[1]-r[0])
		check(t, s.ReadAt(t.Context(), "a.stripe", got, int64(r[0])))
		if !bytes.Equal(got, data[r[0]:r[1]]) {
			t.Errorf("bytes %v differ", r)
		}
	}
	wantKind(t, s.ReadAt(t.Context(), "a.stripe", make([]byte, 2), int64(len(data))-1), fault.Corrupt)
	wantKind(t, s.ReadAt(t.Context(), "a.stripe", make([]byte, 2), int64(len(data))+5), fault.Corrupt)
}

func testUpload(t *testing.T, s blob.Store) {
	u, got := begin(t, s, "a", []byte("hello")), make([]byte, 3)
	wantKind(t, s.ReadAt(t.Context(), "a", got, 0), fault.NotFound)
	if objects := List(t, s); len(objects) > 0 {
		t.Errorf("an upload is listed: %v", objects)
	}
	for range 2 { // before the commit and after
		if _, err := u.ReadAt(got, 1); err != nil || string(got) != "ell" {
			t.Errorf("the upload reads %q, %v", got, err)
		}
		check(t, u.Commit(t.Context()))
	}
	check(t, u.Close())
	if err := s.ReadAt(t.Context(), "a", got, 2); err != nil || string(got) != "llo" {
		t.Errorf("the object reads %q, %v", got, err)
	}
}

func testAbandon(t *testing.T, s blob.Store) {
	check(t, begin(t, s, "a", []byte("hello")).Close())
	wantKind(t, s.ReadAt(t.Context(), "a", make([]byte, 1), 0), fault.NotFound)
}

func testListAndDelete(t *testing.T, s blob.Store) {
	var want []blob.Info
	for i := range 5 {
		want = append(want, blob.Info{Key: fmt.Sprint("key-", i), Size: int64(i + 1)})
		Put(t, s, want[i].Key, make([]byte, i+1))
	}
	check(t, s.ReadAt(t.Context(), "key-0", make([]byte, 1), 0))
	check(t, s.Delete(t.Context(), "key-0"))
	check(t, s.Delete(t.Context(), "key-0"))
	wantKind(t, s.ReadAt(t.Context(), "key-0", make([]byte, 1), 0), fault.NotFound)
	if got := List(t, s); !slices.Equal(got, want[1:]) {
		t.Errorf("listed %v, want %v", got, want[1:])
	}
}

func testBadKeys(t *testing.T, s blob.Store) {
	for _, key := range []string{"", "..", "../a", "a/b", ".hidden"} {
		_, err := s.Create(t.Context(), key)
		wantKind(t, err, fault.Invalid)
		wantKind(t, s.ReadAt(t.Context(), key, make([]byte, 1), 0), fault.Invalid)
		wantKind(t, s.Delete(t.Context(), key), fault.Invalid)
	}
}
