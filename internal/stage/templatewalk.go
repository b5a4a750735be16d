package stage

import (
	"strconv"
	"text/template"
	"text/template/parse"
)

// instrument returns what a template reads, and adds to its tree the calls
// that charge loops, nested templates and methods to the row's allowance.
// text/template itself offers no way to stop a run.
func instrument(program *template.Template) Needs {
	var w templateWalker
	for _, t := range program.Templates() {
		w.walk(t.Root, t.Name() == program.Name())
	}
	if w.nests {
		for _, t := range program.Templates() {
			chargeOnEntry(t.Root, templateCallCost+nodeCost*w.nodes)
		}
	}
	return w.reads.Union(Needs{})
}

type templateWalker struct {
	reads Needs
	nodes int  // seen so far
	nests bool // a template is called
}

// walk visits a node. dotIsRow is false where "with", "range" or "template" has
// given dot another value; if that is the row again, All has been noted.
func (w *templateWalker) walk(node parse.Node, dotIsRow bool) {
	w.nodes++
	switch n := node.(type) {
	case *parse.ListNode:
		for i := 0; n != nil && i < len(n.Nodes); i++ {
			w.walk(n.Nodes[i], dotIsRow)
		}
	case *parse.ActionNode:
		w.pipe(n.Pipe, dotIsRow)
	case *parse.TemplateNode:
		w.nests = true
		w.pipe(n.Pipe, dotIsRow)
	case *parse.PipeNode:
		w.pipe(n, dotIsRow)
	case *parse.ChainNode:
		w.walk(n.Node, dotIsRow)
	case *parse.IfNode:
		w.branch(&n.BranchNode, dotIsRow, dotIsRow)
	case *parse.WithNode:
		w.branch(&n.BranchNode, dotIsRow, false)
	case *parse.RangeNode:
		start := w.nodes
		w.branch(&n.BranchNode, dotIsRow, false)
		chargeOnEntry(n.List, nodeCost*(w.nodes-start))
	default:
		w.operand(node, dotIsRow)
	}
}

func (w *templateWalker) branch(n *parse.BranchNode, dotIsRow, inBody bool) {
	w.pipe(n.Pipe, dotIsRow)
	w.walk(n.List, inBody)
	w.walk(n.ElseList, dotIsRow)
}

func (w *templateWalker) operand(node parse.Node, dotIsRow bool) {
	switch n := node.(type) {
	case *parse.DotNode:
		w.reads.All = w.reads.All || dotIsRow
	case *parse.FieldNode:
		if dotIsRow {
			w.reads.Labels = append(w.reads.Labels, n.Ident[0])
		}
	case *parse.VariableNode:
		if n.Ident[0] == "$" {
			w.reads.All = w.reads.All || len(n.Ident) == 1
			w.reads.Labels = append(w.reads.Labels, n.Ident[1:min(2, len(n.Ident))]...)
		}
	case *parse.IdentifierNode:
		w.reads.Line = w.reads.Line || n.Ident == lineFunc
		w.reads.Time = w.reads.Time || n.Ident == timestampFunc || n.Ident == nowFunc
	}
}

func (w *templateWalker) pipe(pipe *parse.PipeNode, dotIsRow bool) {
	if pipe == nil {
		return
	}
	var commands []*parse.CommandNode
	for i, command := range pipe.Cmds {
		for _, arg := range command.Args {
			w.walk(arg, dotIsRow)
		}
		commands = append(commands, command)
		// Only a method takes arguments without being a function. A time's
		// Format, fed its own output, doubles it.
		if command.Args[0].Type() != parse.NodeIdentifier && (i > 0 || len(command.Args) > 1) {
			commands = append(commands, callNode(resultMeter))
		}
	}
	pipe.Cmds = commands
}

func chargeOnEntry(list *parse.ListNode, cost int) {
	amount := &parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(cost), Text: strconv.Itoa(cost)}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{callNode(stepMeter, amount)}}
	list.Nodes = append([]parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe}}, list.Nodes...)
}

func callNode(function string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{parse.NewIdentifier(function)}, args...)}
}
