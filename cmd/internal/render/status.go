package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"

	clusterv1 "github.com/kerflog/kerf/gen/kerf/cluster/v1"
)

// Status prints a datacenter's nodes, partitions and problems.
func (p *Printer) Status(s *clusterv1.StatusResponse) error {
	if p.Format == JSONL {
		text, err := protojson.Marshal(s)
		if err != nil {
			return err
		}
		return json.NewEncoder(p.Out).Encode(json.RawMessage(text))
	}
	nodes := [][]string{{"NODE", "VERSION", "UP", "ROLES"}}
	for _, n := range s.GetNodes() {
		up := time.Since(n.GetStarted().AsTime()).Round(time.Second).String()
		if n.GetDraining() {
			up = "draining"
		}
		nodes = append(nodes, []string{n.GetName(), n.GetVersion(), up, strings.Join(n.GetRoles(), ",")})
	}
	p.table(nodes)

	partitions := [][]string{{"PARTITION", "END", "COMMITTED", "LAG", "COMMIT AGE", "PRIMARY", "BACKUP"}}
	for _, at := range s.GetPartitions() {
		partitions = append(partitions, []string{
			fmt.Sprint(at.GetPartition()), fmt.Sprint(at.GetEnd()), fmt.Sprint(at.GetCommitted()), fmt.Sprint(at.GetLag()),
			at.GetCommitAge().AsDuration().Round(time.Second).String(), cmp.Or(at.GetPrimary(), "-"), cmp.Or(at.GetBackup(), "-"),
		})
	}
	p.buf = append(p.buf, '\n')
	p.table(partitions)

	if s.GetDatacenter() != "" {
		datacenters := [][]string{{"DATACENTER", "STATE"}, {s.GetDatacenter(), "this one"}}
		for _, r := range s.GetRemotes() {
			datacenters = append(datacenters, []string{r.GetName(), cmp.Or(r.GetError(), "reachable")})
		}
		p.buf = append(p.buf, '\n')
		p.table(datacenters)
	}
	for _, problem := range s.GetProblems() {
		p.paint(bold, "problem: "+problem)
		p.buf = append(p.buf, '\n')
	}
	return p.flush()
}
