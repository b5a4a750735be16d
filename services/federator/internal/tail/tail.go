// Package tail follows a log query as lines arrive.
//
// A tail subscribes to nothing and has no queue. It remembers the journal
// offsets up to which it has sent everything, waits for the journal to move, and
// scans the arrivals in between: one round. Since it goes by arrival, not by
// timestamp, late lines and bursts leave no gap. Since it sends only between
// scans, a slow reader holds nothing but its own page. Its whole state is a
// cursor, from which any server can resume it.
package tail

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	planv1 "github.com/kerflog/kerf/gen/kerf/plan/v1"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	scanv1 "github.com/kerflog/kerf/gen/kerf/scan/v1"
	"github.com/kerflog/kerf/internal/budget"
	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/labels"
	"github.com/kerflog/kerf/internal/logql"
	"github.com/kerflog/kerf/internal/query"
	"github.com/kerflog/kerf/internal/scan"
)

// A Feed says how far the journal has been taken in.
type Feed interface {
	// Positions returns the next offset of each partition. A consistent scan sees all that lies below.
	Positions(ctx context.Context) ([]int64, error)
	// Wait returns the positions once they differ from past.
	Wait(ctx context.Context, past []int64) ([]int64, error)
}

// Config limits tails.
type Config struct {
	MaxTails int           `name:"max-tails" default:"500" help:"Live tails served at once; more are refused until one ends."`
	MaxLag   time.Duration `name:"tail-max-lag" default:"1m" help:"How long a tail's reader may keep lines waiting before it is skipped ahead and told what it missed."`
}

// Validate reports a limit that no tail could meet.
func (c Config) Validate() error {
	if c.MaxTails < 1 || c.MaxLag <= 0 {
		return errors.New("max-tails and tail-max-lag must be above zero")
	}
	return nil
}

// A Request says what to follow.
type Request struct {
	Query *logql.LogQuery
	// The tail begins with the newest Limit entries that are not older than Start,
	// unless it resumes from a Cursor.
	Start  int64
	Limit  int
	Cursor *queryv1.Cursor
	// Delay gathers arrivals for this long, so that they come out sorted by time.
	Delay     time.Duration
	LinesOnly bool
}

// A Batch is one message of a tail. It may have no rows.
type Batch struct {
	Rows    []*scanv1.Row
	Dropped []Dropped
	// Cursor resumes the tail after this batch.
	Cursor *queryv1.Cursor
}

// Dropped counts the entries of a stream that were skipped. Streams past the
// first thousand are counted together, under no labels.
type Dropped struct {
	Stream  labels.Set
	Oldest  int64
	Entries int64
}

// A Tailer runs tails.
type Tailer struct {
	runner *query.Runner
	feed   Feed
	memory *budget.Pool
	maxLag time.Duration
	slots  chan struct{}
	life   context.Context
	stop   context.CancelFunc
}

// New returns a tailer whose scans draw on the given memory.
func New(cfg Config, scanner scan.Scanner, feed Feed, memory *budget.Pool) *Tailer {
	// A round never comes back for what a lagging node had not yet read, so each
	// scan waits for the journal's end, even where other reads do not.
	consistent := scan.Func(func(ctx context.Context, req *scanv1.ScanRequest, emit scan.Emit) error {
		req = proto.CloneOf(req)
		req.Consistent = true
		return scanner.Scan(ctx, req, emit)
	})
	t := &Tailer{runner: query.New(consistent), feed: feed, memory: memory, maxLag: cfg.MaxLag, slots: make(chan struct{}, cfg.MaxTails)}
	t.life, t.stop = context.WithCancel(context.Background())
	return t
}

// Close ends every tail with an error that asks its reader to come back.
func (t *Tailer) Close() { t.stop() }

// Follow calls send with each batch until the context ends or something fails.
// The first batch comes at once, and an idle tail sends empty ones. Send must
// give up when the context that it is passed ends.
func (t *Tailer) Follow(ctx context.Context, req Request, send func(context.Context, Batch) error) error {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	default:
		return fault.Throttled.Errorf("the limit of %d live tails at once is reached", cap(t.slots))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()

	err := (&follower{Tailer: t, req: req, send: send}).run(ctx)
	if t.life.Err() != nil {
		return fault.Unavailable.Errorf("the server is stopping")
	}
	return fault.WithCause(ctx, err)
}

// scan runs a plan for rows under an account of its own, so that a tail holds
// query memory only while it scans.
func (t *Tailer) scan(ctx context.Context, plan *planv1.Plan, visit func(*scanv1.Row) error) error {
	ctx, release := t.memory.Open(ctx)
	defer release()
	_, err := t.runner.Scan(ctx, plan, query.Options{NoCache: true}, func(resp *scanv1.ScanResponse) error {
		for _, row := range resp.GetRows() {
			if err := visit(row); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}
