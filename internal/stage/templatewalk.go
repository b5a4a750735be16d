package stage

import (
	"strconv"
	"text/template"
	"text/template/parse"
)

// maxUnmeteredNodes is the size up to which a template without loops is cheap
// enough to pay only for the text that it makes.
const maxUnmeteredNodes = 200

// instrument returns what a template reads, and adds to its tree the calls
// that charge its work to the row's allowance. text/template itself offers no
// way to stop a run.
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
	if w.nests || w.risky || w.nodes > maxUnmeteredNodes {
		for _, pipe := range w.pipes {
			chargeValues(pipe)
		}
	}
	return w.reads.Union(Needs{})
}

type templateWalker struct {
	reads Needs
	nodes int  // seen so far
	nests bool // a template is called
	risky bool // there is a loop or a method with arguments
	pipes []*parse.PipeNode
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
		w.risky = true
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
	case *parse.StringNode:
		w.nodes += len(n.Text) / nodeCost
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
	w.pipes = append(w.pipes, pipe)
	for i, command := range pipe.Cmds {
		for _, arg := range command.Args {
			w.walk(arg, dotIsRow)
		}
		// Only a method takes arguments without being a function. A time's
		// Format, fed its own output, doubles it.
		if command.Args[0].Type() != parse.NodeIdentifier && (i > 0 || len(command.Args) > 1) {
			w.risky = true
		}
	}
}

// chargeValues makes a pipeline pay for the size of every value that it handles.
func chargeValues(pipe *parse.PipeNode) {
	var commands []*parse.CommandNode
	for _, command := range pipe.Cmds {
		for i, arg := range command.Args[1:] {
			switch arg.(type) {
			case *parse.VariableNode, *parse.FieldNode, *parse.ChainNode, *parse.DotNode, *parse.IdentifierNode:
				command.Args[i+1] = pipeNode(commandNode(arg), callNode(valueMeter))
			}
		}
		commands = append(commands, command, callNode(valueMeter))
	}
	pipe.Cmds = commands
}

func chargeOnEntry(list *parse.ListNode, cost int) {
	amount := &parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(cost), Text: strconv.Itoa(cost)}
	charge := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipeNode(callNode(stepMeter, amount))}
	list.Nodes = append([]parse.Node{charge}, list.Nodes...)
}

func pipeNode(commands ...*parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Cmds: commands}
}

func commandNode(args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: args}
}

func callNode(function string, args ...parse.Node) *parse.CommandNode {
	return commandNode(append([]parse.Node{parse.NewIdentifier(function)}, args...)...)
}
