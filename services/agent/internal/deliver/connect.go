package deliver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/s2"
	"google.golang.org/protobuf/proto"

	ingestv1 "github.com/kerflog/kerf/gen/kerf/ingest/v1"
	"github.com/kerflog/kerf/gen/kerf/ingest/v1/ingestv1connect"
	"github.com/kerflog/kerf/internal/fault"
)

const (
	protoType        = "application/proto"
	maxResponseBytes = 1 << 20
)

// Gateway is a Kerf server's IngestService.
//
// It speaks Connect's unary protocol itself, because the generated client would
// encode and compress again what the spool already holds ready.
type Gateway struct {
	URL    string // without a final slash
	Client *http.Client
	// Authorize adds credentials and other headers to each request.
	Authorize func(*http.Request) error
}

// Push implements Receiver. A request that is too large for the server or a proxy goes in halves.
func (g *Gateway) Push(ctx context.Context, request []byte) (*ingestv1.PushResponse, error) {
	response, err := g.post(ctx, request)
	if fault.KindOf(err) != fault.TooLarge {
		return response, err
	}
	halves, splitErr := halve(request)
	if splitErr != nil {
		return nil, splitErr
	} else if halves == nil {
		return &ingestv1.PushResponse{Refused: 1, Reasons: []string{err.Error()}}, nil
	}
	total := new(ingestv1.PushResponse)
	for _, half := range halves {
		if response, err = g.Push(ctx, half); err != nil {
			return nil, err
		}
		total.Accepted += response.GetAccepted()
		total.Refused += response.GetRefused()
		total.Reasons = append(total.Reasons, response.GetReasons()...)
	}
	return total, nil
}

func (g *Gateway) post(ctx context.Context, request []byte) (*ingestv1.PushResponse, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+ingestv1connect.IngestServicePushProcedure, bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", protoType)
	req.Header.Set("Content-Encoding", "snappy")
	req.Header.Set("Accept-Encoding", "identity")
	req.Header.Set("Connect-Protocol-Version", "1")
	if err := g.Authorize(req); err != nil {
		return nil, err
	}
	resp, err := g.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxResponseBytes))
	if err != nil {
		return nil, err
	}
	// A login page answers 200 too, and must not pass for an acknowledgement.
	if resp.StatusCode != http.StatusOK || resp.Header.Get("Content-Type") != protoType {
		return nil, answerError(resp, body)
	}
	response := new(ingestv1.PushResponse)
	return response, proto.Unmarshal(body, response)
}

func answerError(resp *http.Response, body []byte) error {
	var e struct{ Code, Message string }
	if json.Unmarshal(body, &e) != nil || e.Message == "" {
		e.Message = strings.TrimSpace(string(body))
	}
	err := fmt.Errorf("the server answers %s: %.300s", resp.Status, e.Message)
	// Kerf tells a size limit from a rate limit by Retry-After.
	if resp.StatusCode == http.StatusRequestEntityTooLarge || e.Code == "resource_exhausted" && resp.Header.Get("Retry-After") == "" {
		return fault.TooLarge.Wrap(err)
	}
	return err
}

// halve cuts a request in two, in the same way and under the same keys each
// time. It returns nil for a single entry.
func halve(request []byte) ([][]byte, error) {
	message, err := inflate(nil, request)
	whole := new(ingestv1.PushRequest)
	if err == nil {
		err = proto.Unmarshal(message, whole)
	}
	if err != nil {
		return nil, err
	}
	var parts [2][]*ingestv1.Stream
	if streams := whole.GetStreams(); len(streams) > 1 {
		parts[0], parts[1] = streams[:len(streams)/2], streams[len(streams)/2:]
	} else if entries := streams[0].GetEntries(); len(entries) > 1 {
		parts[0] = []*ingestv1.Stream{{Labels: streams[0].GetLabels(), Entries: entries[:len(entries)/2]}}
		parts[1] = []*ingestv1.Stream{{Labels: streams[0].GetLabels(), Entries: entries[len(entries)/2:]}}
	} else {
		return nil, nil
	}
	halves := make([][]byte, len(parts))
	for i, streams := range parts {
		half := &ingestv1.PushRequest{Streams: streams, IdempotencyKey: fmt.Sprint(whole.GetIdempotencyKey(), ".", i)}
		if halves[i], err = deflate(half); err != nil {
			return nil, err
		}
	}
	return halves, nil
}

func inflate(dst, request []byte) ([]byte, error) {
	buf := bytes.NewBuffer(dst[:0])
	_, err := buf.ReadFrom(s2.NewReader(bytes.NewReader(request)))
	return buf.Bytes(), err
}

func deflate(request *ingestv1.PushRequest) ([]byte, error) {
	message, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	if err != nil {
		return nil, err
	}
	var buf bytes.Buffer
	w := s2.NewWriter(&buf, s2.WriterSnappyCompat(), s2.WriterConcurrency(1))
	if _, err = w.Write(message); err == nil {
		err = w.Close()
	}
	return buf.Bytes(), err
}
