package config

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// Reference returns the command's settings as Markdown, a table for each group.
func Reference(command *kong.Node) string {
	var titles []string
	rows := map[string][]string{}
	for _, flag := range command.Flags {
		if flag.Hidden || flag.Name == FileFlag {
			continue
		}
		title := "General"
		if flag.Group != nil {
			title = flag.Group.Title
		}
		if rows[title] == nil {
			titles = append(titles, title)
		}
		rows[title] = append(rows[title], fmt.Sprintf("| `%s` | %s | %s |\n", flag.Name, code(flag.Default), cell.Replace(flag.Help)))
	}
	var page strings.Builder
	for _, title := range titles {
		fmt.Fprintf(&page, "\n## %s\n\n| Setting | Default | Meaning |\n|---|---|---|\n%s", title, strings.Join(rows[title], ""))
	}
	return page.String()
}

var cell = strings.NewReplacer("|", `\|`, "<", `\<`, "\n", " ")

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + cell.Replace(text) + "`"
}
