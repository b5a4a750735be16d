// Package logql tests the meaning of queries with the scripts in testdata. Each
// query runs through the evaluator and the engine on every layout of the same
// lines, from the head to stripes, and must always give the script's answer.
//
// A script is commands, each followed by indented lines. Times count from a
// fixed hour, and lines that start with # are comments.
//
//	load {app="saw"} [with {meta="data"}]
//	  10s a line, or a "quoted\tline" in Go's spelling
//
//	logs FROM TO [forward] [limit=N] [interval=D] QUERY
//	  10s {labels} the line
//
//	eval at TIME QUERY
//	  {labels} VALUE
//
//	eval FROM TO STEP QUERY
//	  {labels} VALUE _ VALUE
//
// Every query sees all the lines of its script. Answers are in the order
// returned, with "_" for a step without a point, values to nine digits, and no
// __error_details__. A query that must be refused as invalid has the answer
//
//	refused: part of the message
package logql
