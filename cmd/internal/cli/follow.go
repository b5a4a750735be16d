package cli

import (
	"context"
	"math"
	"time"

	"connectrpc.com/connect"

	"github.com/kerflog/kerf/internal/fault"
	"github.com/kerflog/kerf/internal/wire"
)

// How long to keep trying to resume a broken stream.
const (
	exportPatience = 30 * time.Second
	tailPatience   = math.MaxInt64
)

const (
	firstPause = 50 * time.Millisecond
	lastPause  = 2 * time.Second
)

// follow reads a server stream to its end, calling again with req whenever it
// breaks. Take handles each response: it moves req's cursor past it, and says
// whether anything is left to resume. A call that has never answered is not
// repeated, since the address or the query is then the likely fault.
func follow[Req, Res any](
	ctx context.Context, r *remote, console *Console, patience time.Duration,
	call func(context.Context, *Req) (*connect.ServerStreamForClient[Res], error),
	req *Req, take func(*Res) (unfinished bool, err error),
) error {
	var broke time.Time // zero while the stream works
	answered, unfinished := false, true
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		stream, err := call(ctx, req)
		if err == nil {
			for stream.Receive() {
				answered, broke, pause = true, time.Time{}, firstPause
				if unfinished, err = take(stream.Msg()); err != nil {
					_ = stream.Close()
					return err
				}
			}
			err = stream.Err()
			_ = stream.Close()
		}
		if err = r.callError(err); err == nil || !unfinished {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !answered || !wire.Retryable(err) && fault.KindOf(err) != fault.Canceled {
			return err
		}
		if broke.IsZero() {
			broke = time.Now()
			console.notef("%v; resuming", err)
		} else if time.Since(broke) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
