package charset

import (
	"errors"
	"io"
	"slices"
)

const readBytes = 256 << 10

// Stream reads src to its end, and passes on the decoded text as soon as it
// makes whole lines. The text is valid during the call. A byte order mark overrides c.
func (c Charset) Stream(src io.Reader, yield func(text string) error) error {
	var raw []byte
	for started := false; ; {
		raw = slices.Grow(raw, readBytes)
		n, err := src.Read(raw[len(raw):min(cap(raw), MaxLineBytes)])
		raw = raw[:len(raw)+n]
		set, mark := c, ""
		if !started {
			mark = Mark(raw)
			set = c.Marked(mark)
		}
		cut := len(raw)
		if err == nil {
			cut = set.Cut(raw)
		}
		if cut > 0 {
			if err := yield(set.Decode(raw[len(mark):cut])); err != nil {
				return err
			}
			c, started, raw = set, true, slices.Delete(raw, 0, cut)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
