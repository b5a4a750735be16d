package ruler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	rulerv1 "github.com/kerflog/kerf/gen/kerf/ruler/v1"
	"github.com/kerflog/kerf/internal/tenant"
	"github.com/kerflog/kerf/services/ruler/rules"
)

const rereadEvery = 10 * time.Second

// fileGroups is the groups in rule files, by tenant.
type fileGroups map[string][]*rulerv1.Group

func (g fileGroups) equal(other fileGroups) bool {
	return maps.EqualFunc(g, other, func(a, b []*rulerv1.Group) bool {
		return slices.EqualFunc(a, b, func(x, y *rulerv1.Group) bool { return proto.Equal(x, y) })
	})
}

func readFiles(paths []string) (groups fileGroups, err error) {
	files := map[string][]string{}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			return nil, err
		} else if !info.IsDir() {
			files[tenant.Default] = append(files[tenant.Default], path)
		} else if err := findFiles(files, path, ""); err != nil {
			return nil, err
		}
	}
	groups = fileGroups{}
	for name, list := range files {
		if groups[name], err = rules.ReadFiles(list); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

// findFiles adds the rule files in a tenant's folder or, if owner is empty, in the top one.
func findFiles(files map[string][]string, dir, owner string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), ".") { // editors' files, and the insides of a Kubernetes volume
			continue
		}
		path := filepath.Join(dir, e.Name())
		info, err := os.Stat(path) // follows links
		ending := strings.ToLower(filepath.Ext(path))
		switch {
		case err != nil:
			return err
		case info.IsDir() && owner != "":
			return fmt.Errorf("%s: a tenant's folder may hold only files", path)
		case info.IsDir():
			if err := tenant.Check(e.Name()); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
			if err := findFiles(files, path, e.Name()); err != nil {
				return err
			}
		case ending == ".yaml" || ending == ".yml":
			name := cmp.Or(owner, tenant.Default)
			files[name] = append(files[name], path)
		}
	}
	return err
}

// followFiles stores the files' groups each time that they change. While a file is wrong, the last good rules run.
func (r *Ruler) followFiles(ctx context.Context) {
	if len(r.cfg.Rules) == 0 {
		return
	}
	tick := time.NewTicker(rereadEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		if err := r.loadFiles(ctx); err != nil && ctx.Err() == nil {
			r.logger.Error("the rule files were not applied", "error", err)
		}
	}
}

func (r *Ruler) loadFiles(ctx context.Context) error {
	groups, err := readFiles(r.cfg.Rules)
	if err != nil || r.files != nil && groups.equal(r.files) {
		return err
	}
	if err = r.api.Store.PutFiles(ctx, groups); err == nil {
		r.files = groups
	}
	return err
}
