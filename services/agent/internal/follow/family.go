package follow

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	agentv1 "github.com/kerflog/kerf/gen/kerf/agent/v1"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/services/agent/internal/pipeline"
)

// keyPrefix starts the position key of a family. Its base path follows.
const keyPrefix = "file:"

// A family is a log file and its rotated generations. They share one saved
// position, so a rotation changes it in a single step.
type family struct {
	base   string // the path before rotation; it need not exist
	dir    *directory
	target *Target // nil while the family is dormant: remembered, but not read
	wanted bool    // a target matches it now; if not, it is read to its end and goes dormant
	since  int64   // unmatched generations that were last written before this are not read

	files  []*file  // oldest first
	names  []name   // the directory's entries when it was last settled
	others []other  // those of names that are not being read
	stale  bool     // the files must be identified again before any is read
	warned []string // problems that have been logged

	flows      map[string]*pipeline.Flow // by the files' name
	savedFlows map[string][]byte         // those not yet restored
	busyUntil  time.Time                 // it is looked at on every tick until then
}

// A name is a directory entry that belongs to a family.
type name struct {
	path string
	generation
	matched bool // by a pattern; else it is only a rotated name of what is
}

// live returns the path that the entry had while it was written.
func (n name) live() string { return cmp.Or(n.origin, n.base) }

// An other is an entry that is not being read, and what would change that.
type other struct {
	path    string
	seen    stat
	waiting bool      // any write to it
	retryAt time.Time // this time, unless it is zero
}

// look takes a fresh stat of every entry, and notes if the family has gone stale.
//
// It goes from the newest file to the oldest, and each is later read only up
// to the size seen here. So all that a writer put in an old file before it
// turned to a new one is read first.
func (fam *family) look(now time.Time) {
	for _, o := range fam.others {
		s := statPath(o.path)
		if s.id != o.seen.id || o.waiting && s != o.seen || !o.retryAt.IsZero() && now.After(o.retryAt) {
			fam.stale = true
		}
	}
	for _, f := range slices.Backward(fam.files) {
		if f.missing() {
			if f.handle != nil {
				f.observe(statFile(f.handle), now)
			}
		} else if s := statPath(f.path); s.id == f.id {
			f.observe(s, now)
		} else {
			fam.stale = true
		}
	}
}

// follow gives the family a target, or with nil none.
func (fam *family) follow(target *Target) {
	if fam.target != nil && target != nil && *fam.target == *target {
		return
	}
	for name, flow := range fam.flows {
		fam.saveFlow(name, flow.State())
	}
	fam.target, fam.flows, fam.stale = target, nil, true
}

// flow returns the pipeline's state for the lines that carry a file name.
func (fam *family) flow(name string) *pipeline.Flow {
	if fam.flows[name] == nil {
		if fam.flows == nil {
			fam.flows = map[string]*pipeline.Flow{}
		}
		stream := labels.FromStrings(FilenameLabel, name).Merge(fam.target.Labels)
		fam.flows[name] = fam.target.Pipeline.NewFlow(stream, fam.savedFlows[name])
		delete(fam.savedFlows, name)
	}
	return fam.flows[name]
}

func (fam *family) saveFlow(name string, state []byte) {
	if len(state) == 0 {
		return
	}
	if fam.savedFlows == nil {
		fam.savedFlows = map[string][]byte{}
	}
	fam.savedFlows[name] = state
}

// encode returns the family's position, which is never empty.
func (fam *family) encode() []byte {
	m := &agentv1.Family{Since: fam.since}
	for _, f := range fam.files {
		m.Files = append(m.Files, f.encode())
	}
	for name, state := range fam.savedFlows {
		m.Flows = append(m.Flows, &agentv1.Position{Key: []byte(name), Value: state})
	}
	for name, flow := range fam.flows {
		if flow.Holding() {
			m.Flows = append(m.Flows, &agentv1.Position{Key: []byte(name), Value: flow.State()})
		}
	}
	value, _ := proto.Marshal(m) // only strings can fail, and it has none
	return value
}

func (fam *family) decode(value []byte, open *int) error {
	m := new(agentv1.Family)
	if err := proto.Unmarshal(value, m); err != nil {
		return err
	}
	fam.since = m.GetSince()
	for _, saved := range m.GetFiles() {
		f := decodeFile(saved, open)
		f.family = fam
		fam.files = append(fam.files, f)
	}
	for _, flow := range m.GetFlows() {
		fam.saveFlow(string(flow.GetKey()), flow.GetValue())
	}
	return nil
}
