package care

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	manifestv1 "github.com/kerflog/kerf/gen/kerf/manifest/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	stripev1 "github.com/kerflog/kerf/gen/kerf/stripe/v1"
	"github.com/kerflog/kerf/internal/blob"
	"github.com/kerflog/kerf/internal/catalog"
	"github.com/kerflog/kerf/internal/stripe"
	"github.com/kerflog/kerf/services/rollup/internal/manifest"
	"github.com/kerflog/kerf/services/rollup/internal/rows"
)

// A commit is a stripe that realtime wrote, with the stretch of the journal that it holds.
type commit struct {
	blob.Info
	*stripev1.Origin
}

// Rebuild fills an empty catalog from the store alone: from its newest manifest,
// and the stripes that realtime committed after that. Rollup's later stripes are
// not needed, since their inputs are deleted only after another manifest.
//
// It returns what it could not account for. Unless that is nothing, it leaves
// the objects that it does not use to the operator, and else to the collector.
func (s Storage) Rebuild(ctx context.Context) (_ Summary, problems []error, _ error) {
	if err := s.checkEmpty(ctx); err != nil {
		return Summary{}, nil, err
	}
	present, err := list(ctx, s.Store)
	if err != nil {
		return Summary{}, nil, err
	}
	b := &rebuild{Storage: s, present: present, Manifest: &manifestv1.Manifest{}}
	if manifests := present.withPrefix(manifest.Prefix); len(manifests) > 0 {
		// An older one could lack an edit, so a damaged one is not passed over.
		if b.Manifest, err = manifest.Read(ctx, s.Store, manifests[len(manifests)-1]); err != nil {
			return Summary{}, nil, err
		}
	}
	b.dropMissing()
	if err := b.addCommits(ctx); err != nil {
		return Summary{}, nil, err
	}
	b.Retired = nil
	for _, object := range b.unused() {
		if len(b.problems) == 0 {
			b.Retired = append(b.Retired, object.Key)
		}
	}
	return summarize(b.Manifest), b.problems, s.load(ctx, b.Manifest)
}

type rebuild struct {
	Storage
	*manifestv1.Manifest
	present  listing
	problems []error
}

func (b *rebuild) dropMissing() {
	sizes := b.present.sizes()
	b.Stripes = slices.DeleteFunc(b.Stripes, func(s *manifestv1.Stripe) bool {
		_, found := sizes[s.GetKey()]
		if !found {
			b.problems = append(b.problems, fmt.Errorf("stripe %s is missing from the store", s.GetKey()))
		}
		return !found
	})
}

// unused returns Kerf's objects that the manifest lists neither as live nor as retired.
func (b *rebuild) unused() listing {
	listed := map[string]bool{}
	for _, s := range b.GetStripes() {
		listed[s.GetKey()] = true
	}
	for _, key := range b.GetRetired() {
		listed[key] = true
	}
	return slices.DeleteFunc(slices.Clone(b.present), func(o blob.Info) bool {
		return listed[o.Key] || !strings.HasSuffix(o.Key, catalog.StripeSuffix) && !strings.HasPrefix(o.Key, manifest.Prefix)
	})
}

// addCommits adds the stripes of the journal's stretches past the manifest's positions.
func (b *rebuild) addCommits(ctx context.Context) error {
	logs, err := b.findCommits(ctx)
	if b.Positions == nil {
		b.Positions = map[uint32]*scanv1.Position{}
	}
	for _, commits := range logs {
		for _, c := range longestChain(commits) {
			b.Positions[c.GetPartition()] = &scanv1.Position{Topic: c.GetTopic(), Offset: c.GetEnd()}
			if err := b.add(ctx, c.Info); isDamage(err) {
				b.problems = append(b.problems, err)
			} else if err != nil {
				return err
			}
		}
	}
	return err
}

// findCommits returns them by partition and topic, a replaced topic before its successor.
func (b *rebuild) findCommits(ctx context.Context) (logs [][]commit, _ error) {
	for _, object := range b.unused() {
		if strings.HasPrefix(object.Key, manifest.Prefix) {
			continue
		}
		origin, err := stripe.ReadOrigin(ctx, blob.At(b.Store, object.Key), object.Size)
		at := b.GetPositions()[origin.GetPartition()]
		switch {
		case isDamage(err):
			b.problems = append(b.problems, err)
		case err != nil:
			return nil, err
		case origin == nil && b.GetVersion() == 0:
			b.problems = append(b.problems, fmt.Errorf("stripe %s was made by rollup, and the store has no manifest that says from what", object.Key))
		case origin != nil && (origin.GetTopic() != at.GetTopic() || origin.GetStart() >= at.GetOffset()):
			i := slices.IndexFunc(logs, func(log []commit) bool {
				return log[0].GetPartition() == origin.GetPartition() && log[0].GetTopic() == origin.GetTopic()
			})
			if i < 0 {
				i, logs = len(logs), append(logs, nil)
			}
			logs[i] = append(logs[i], commit{object, origin})
		}
	}
	return logs, nil
}

// longestChain returns, in order, the commits that cover most offsets without
// overlapping. They overlap where an upload was never published, and its rows
// were committed again.
func longestChain(commits []commit) (chain []commit) {
	slices.SortFunc(commits, func(a, b commit) int { return cmp.Compare(a.GetEnd(), b.GetEnd()) })
	// covered[n] is the most that the first n can cover, and before[i] is how many end before commit i starts.
	covered, before := make([]int64, len(commits)+1), make([]int, len(commits))
	for i, c := range commits {
		before[i], _ = slices.BinarySearchFunc(commits[:i], c.GetStart()+1, func(c commit, end int64) int { return cmp.Compare(c.GetEnd(), end) })
		covered[i+1] = max(covered[i], covered[before[i]]+c.GetEnd()-c.GetStart())
	}
	for n := len(commits); n > 0; {
		if covered[n] == covered[n-1] {
			n--
		} else {
			chain, n = append(chain, commits[n-1]), before[n-1]
		}
	}
	slices.Reverse(chain)
	return chain
}

// add lists a stripe that came after the manifest, and so after all of its edits.
func (b *rebuild) add(ctx context.Context, object blob.Info) error {
	infos, err := stripe.ReadFooter(ctx, blob.At(b.Store, object.Key), object.Size)
	if err != nil {
		return err
	}
	s, reader := &manifestv1.Stripe{Key: object.Key, Size: object.Size}, rows.NewReader(b.Store)
	for _, info := range infos {
		listed := catalog.NewSection(info, math.MaxInt64, 0)
		listed.Key, listed.Version = object.Key, b.GetVersion()
		section, err := reader.Open(ctx, listed)
		if err != nil {
			return err
		}
		for _, c := range section.Chunks {
			listed.MinOffset, listed.MaxOffset = min(listed.GetMinOffset(), c.MinOffset), max(listed.GetMaxOffset(), c.MaxOffset)
		}
		s.Sections = append(s.Sections, listed)
	}
	b.Stripes = append(b.Stripes, s)
	return nil
}
