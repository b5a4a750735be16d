package main

import (
	"time"

	"github.com/klauspost/compress/snappy"

	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/pbscan"
)

// A stream is one label set's part of a request, for sending in another protocol.
type stream struct {
	labels  map[string]string
	records []record
}

type record struct {
	at   time.Time
	line string
	meta map[string]string
}

// decodeRequest reads back one of the generator's own requests.
func decodeRequest(request []byte) (streams []stream, err error) {
	message, err := snappy.Decode(nil, request)
	for _, encoded := range fields(string(message))[1] {
		parts, s := fields(encoded), stream{labels: map[string]string{}}
		matchers, err := logql.ParseSelector(parts[1][0])
		if err != nil {
			return nil, err
		}
		for _, m := range matchers {
			s.labels[m.GetName()] = string(m.GetValue())
		}
		for _, entry := range parts[2] {
			s.records = append(s.records, decodeRecord(fields(entry)))
		}
		streams = append(streams, s)
	}
	return streams, err
}

func decodeRecord(entry [4][]string) record {
	var stamp [3]int64
	for f := pbscan.New(entry[1][0]); f.Next(); {
		stamp[f.Tag>>3] = int64(f.Uint)
	}
	r := record{at: time.Unix(stamp[1], stamp[2]), line: entry[2][0], meta: map[string]string{}}
	for _, encoded := range entry[3] {
		pair := fields(encoded)
		r.meta[pair[1][0]] = pair[2][0]
	}
	return r
}

// fields returns a message's first three fields by number.
func fields(message string) (byNumber [4][]string) {
	for f := pbscan.New(message); f.Next(); {
		byNumber[f.Tag>>3] = append(byNumber[f.Tag>>3], f.Text)
	}
	return byNumber
}
