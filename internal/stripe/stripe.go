// Package stripe packs chunks into one immutable object, and reads them back.
//
//	| magic | chunk data ... | section | section ... | footer | length | magic |
//	                         /         \
//	       | id filters | counts | headers | index |
//
// Chunks' data is appended as they are sealed, whatever their app. All that a
// query needs in order to skip data comes at the end, gathered per section, which
// is one app of one tenant. The catalog knows where each section's index is, so a
// query never reads the footer; that is for checking and recovery.
//
// Everything is under a CRC32C. Damage gives an error of kind fault.Corrupt that
// names the object and the offset. docs/format.md gives the bytes.
package stripe

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/proto"

	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/idfilter"
	"github.com/kerflog/kerf/internal/pack"
)

// Version is the format that this package writes, and the newest that it reads.
const Version = 1

const magic = "KERF"

// ErrNewerFormat reports a sound stripe that a later release wrote.
var ErrNewerFormat = errors.New("written in a newer format; upgrade Kerf to read it")

// A Source is the bytes of one stripe. It must be safe for concurrent use.
type Source interface {
	// Key names the stripe. Sources with equal keys must have equal bytes.
	Key() string
	// ReadAt fills p. An error that wraps io.EOF or io.ErrUnexpectedEOF says that
	// the stripe ends too soon.
	ReadAt(ctx context.Context, p []byte, off int64) error
}

// SectionInfo is what a catalog keeps of a section: enough to skip it or open it.
type SectionInfo struct {
	Tenant, App              string
	IndexOffset, IndexLength int64
	MinTime, MaxTime         int64
	Rows, LineBytes          int64
	StoredBytes              int64 // data and indexes
}

func currentFormat() *stripev1.Format {
	return &stripev1.Format{Version: Version, Tokenizer: idfilter.RulesName, IdHash: idfilter.HashName}
}

func locate(src Source, what string, off int64) string {
	return fmt.Sprintf("%s of stripe %s at offset %d", what, src.Key(), off)
}

func damaged(src Source, what string, off int64, err error) error {
	return fault.Corrupt.Errorf("read %s: %w", locate(src, what, off), err)
}

func readAt(ctx context.Context, src Source, what string, p []byte, off int64) error {
	switch err := src.ReadAt(ctx, p, off); {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return damaged(src, what, off, fmt.Errorf("the stripe is cut short: %w", err))
	default:
		return fmt.Errorf("read %s: %w", locate(src, what, off), err)
	}
}

// readRoot reads a footer or an index, if its format is known. It returns the
// message's size.
func readRoot(ctx context.Context, src Source, what string, off, length int64, m proto.Message) (int, error) {
	const maxRootBytes = 1 << 30
	if off < 0 || length < 0 || length > maxRootBytes {
		return 0, damaged(src, what, off, fmt.Errorf("impossible length %d", length))
	}
	raw := make([]byte, length)
	if err := readAt(ctx, src, what, raw, off); err != nil {
		return 0, err
	}
	raw, err := pack.Unseal(raw)
	if err == nil {
		raw, err = pack.Expand(raw)
	}
	var root stripev1.Root
	if err == nil {
		err = proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(raw, &root)
	}
	switch format := root.GetFormat(); {
	case err != nil:
	case format.GetVersion() == 0:
		err = errors.New("no format version")
	case format.GetVersion() > Version:
		return 0, fmt.Errorf("stripe %s has version %d and this release reads up to %d: %w", src.Key(), format.GetVersion(), Version, ErrNewerFormat)
	case len(format.GetRequiredFeatures()) > 0:
		return 0, fmt.Errorf("stripe %s needs the features %q: %w", src.Key(), format.GetRequiredFeatures(), ErrNewerFormat)
	default:
		err = proto.Unmarshal(raw, m)
	}
	if err != nil {
		return 0, damaged(src, what, off, err)
	}
	return len(raw), nil
}

// ReadFooter returns the sections of a stripe of the given size, by tenant and app.
func ReadFooter(ctx context.Context, src Source, size int64) ([]SectionInfo, error) {
	footer, err := readFooter(ctx, src, size)
	if err != nil {
		return nil, err
	}
	infos := make([]SectionInfo, len(footer.GetSections()))
	for i, s := range footer.GetSections() {
		infos[i] = SectionInfo{
			Tenant: string(s.GetTenant()), App: string(s.GetApp()),
			IndexOffset: s.GetIndexOffset(), IndexLength: s.GetIndexLength(),
			MinTime: s.GetMinTime(), MaxTime: s.GetMaxTime(),
			Rows: s.GetRows(), LineBytes: s.GetLineBytes(), StoredBytes: s.GetStoredBytes(),
		}
	}
	return infos, nil
}

// ReadOrigin returns the stretch of the journal that a stripe holds, or nil if it does not say.
func ReadOrigin(ctx context.Context, src Source, size int64) (*stripev1.Origin, error) {
	footer, err := readFooter(ctx, src, size)
	return footer.GetOrigin(), err
}

func readFooter(ctx context.Context, src Source, size int64) (*stripev1.Footer, error) {
	var head [len(magic)]byte
	var tail [4 + len(magic)]byte
	end := size - int64(len(tail))
	if end < int64(len(head)) {
		return nil, damaged(src, "footer", 0, fmt.Errorf("%d bytes are too few for a stripe", size))
	}
	if err := errors.Join(readAt(ctx, src, "magic", head[:], 0), readAt(ctx, src, "magic", tail[:], end)); err != nil {
		return nil, err
	}
	c := pack.NewCursor(tail[:])
	length := int64(c.Uint32())
	if string(head[:]) != magic || string(c.Rest()) != magic {
		return nil, damaged(src, "footer", end, errors.New("it does not begin and end with "+magic))
	}
	var footer stripev1.Footer
	if _, err := readRoot(ctx, src, "footer", end-length, length, &footer); err != nil {
		return nil, err
	}
	return &footer, nil
}
