package node

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	editv1 "github.com/kerflog/kerf/gen/kerf/edit/v1"
	"github.com/kerflog/kerf/gen/kerf/edit/v1/editv1connect"
	queryv1 "github.com/kerflog/kerf/gen/kerf/query/v1"
	"github.com/kerflog/kerf/internal/wire"
)

func TestAnEditReachesEveryProcessOfACluster(t *testing.T) {
	t.Parallel()
	add := newCluster(t, 2, func(cfg *Config) { cfg.Rollup.EditDelay, cfg.Rollup.CollectGrace = 0, time.Second })
	add(roleRealtime)
	historical, front, first := add(roleHistorical), add(roleGateway, roleFederator), add(roleRollup)
	add(roleRollup)
	stripes := func() []string { return given(filepath.Glob(filepath.Join(front.cfg.Backends.Store, "*.stripe")))(t) }
	count := func() []string {
		series, _, err := front.instant(&queryv1.QueryRequest{Query: `sum(count_over_time({app="web"}[1h]))`})
		return given(series, err)(t)
	}
	front.push("web", 7)
	seven := count()
	front.push("web", 10)
	front.mustFlush()
	old := stripes()

	edits := editv1connect.NewEditServiceClient(wire.Client(wire.ClientConfig{}), first.url)
	id := given(edits.Submit(t.Context(), &editv1.SubmitRequest{Change: &editv1.Change{
		Query: `{app="web"} |~ "[0-3]|[89]"`, Start: timestamppb.New(time.Unix(0, 0)), Action: &editv1.Change_Delete{Delete: true},
	}}))(t).GetEdit().GetId()
	if got := count(); !slices.Equal(got, seven) || historical.cache.Bytes() == 0 {
		t.Errorf("at once: got %v, want %v from the historical", got, seven)
	}
	until(t, "the edit is done", func() bool {
		return given(edits.Get(t.Context(), &editv1.GetRequest{Id: id}))(t).GetEdit().GetState() == editv1.State_STATE_DONE
	})
	if cached := historical.cache.Bytes(); cached > 0 || slices.Contains(stripes(), old[0]) {
		t.Errorf("%d bytes are still cached, and the store has %v, of which %v are old", cached, stripes(), old)
	}
	if got := count(); !slices.Equal(got, seven) {
		t.Errorf("in the end: got %v, want %v", got, seven)
	}
}
