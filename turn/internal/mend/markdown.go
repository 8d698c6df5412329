package mend

import "strings"

// fence follows whether the lines of a Markdown text are inside a code block. It holds the marks that opened one.
type fence string

// pass takes the next whole line.
func (f *fence) pass(line string) {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return
	}
	rest := strings.TrimLeft(line, line[:1])
	marks := line[:len(line)-len(rest)]
	switch {
	case *f == "" && !strings.Contains(rest, "`"):
		*f = fence(marks)
	case *f != "" && rest == "" && strings.HasPrefix(marks, string(*f)):
		*f = ""
	}
}

func (f fence) open() bool { return f != "" }

// isQuoting reports whether what comes after this start of a line is a quotation or code.
func isQuoting(start string) bool {
	return strings.HasPrefix(start, "    ") || strings.HasPrefix(start, "\t") ||
		strings.HasPrefix(strings.TrimSpace(start), ">") || strings.Count(start, "`")%2 == 1
}
