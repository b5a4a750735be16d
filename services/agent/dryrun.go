package agent

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/klauspost/compress/gzip"

	"github.com/kerflog/kerf/services/agent/internal/pipeline"
)

// dryRun explains the lines of the files that the globs match, or of standard input.
func (a *Agent) dryRun(ctx context.Context) error {
	j, err := a.chosenJob()
	if err != nil {
		return err
	}
	if len(a.cfg.Globs) == 0 || a.cfg.readsStdin() {
		return a.explain(ctx, j, a.deps.Stdin)
	}
	for _, glob := range a.cfg.Globs {
		paths, err := doublestar.FilepathGlob(glob, doublestar.WithFilesOnly())
		if err != nil || len(paths) == 0 {
			return fmt.Errorf("no file matches %s", glob)
		}
		for _, path := range paths {
			if err := a.explainFile(ctx, j, path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *Agent) explainFile(ctx context.Context, j *job, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	if inflated, err := gzip.NewReader(f); err == nil {
		return a.explain(ctx, j, inflated)
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return err
	}
	return a.explain(ctx, j, f)
}

func (a *Agent) explain(ctx context.Context, j *job, src io.Reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := bufio.NewWriter(a.deps.Stdout)
	x, input := pipeline.NewExplainer(j.pipeline, j.ownStream(), out), readText(ctx, src, j.charset)
	for more := true; more; {
		var text string
		select {
		case <-ctx.Done():
			return ctx.Err()
		case text, more = <-input.texts:
		}
		if x.Text(text); !more {
			x.End()
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return input.err
}
