package history

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// describe returns the resource as a model reads it. A file is named by a path that the tools take.
func (r *Resource) describe() string {
	path, lines, isFile := parseFileURI(r.URI)
	switch {
	case !isFile && r.Content == nil:
		return fmt.Sprintf("[%s](%s)", r.Name, r.URI)
	case !isFile:
		return fmt.Sprintf("<attachment uri=%q>\n%s\n</attachment>", r.URI, *r.Content)
	}
	// The path is not escaped, so that the model can copy it as it stands.
	attributes := `path="` + path + `"`
	if lines != "" {
		attributes += ` lines="` + lines + `"`
	}
	if r.Content == nil {
		return "<mention " + attributes + "/>"
	}
	return "<attachment " + attributes + ">\n" + *r.Content + "\n</attachment>"
}

// parseFileURI returns the path in a file URI, and the lines that it points at, as "3" or "3-9".
// It doesn't use [url.Parse], since some editors put a path after file:// without escaping it.
func parseFileURI(uri string) (path, lines string, ok bool) {
	scheme, path, _ := strings.Cut(uri, ":")
	if !strings.EqualFold(scheme, "file") || path == "" {
		return "", "", false
	}
	if i := strings.LastIndex(path, "#L"); i >= 0 {
		lines = lineRange(path[i+len("#L"):])
		if lines != "" {
			path = path[:i]
		}
	}
	// Zed says in a query what was picked at those lines.
	for _, query := range []string{"?symbol=", "?column="} {
		path, _, _ = strings.Cut(path, query)
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	return strings.ToValidUTF8(localPath(path), "\uFFFD"), lines, true
}

// localPath drops an empty host, and the slash before a Windows drive. Another host stays, as a share's name.
func localPath(path string) string {
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		host, _, _ := strings.Cut(rest, "/")
		if host == "" || host == "localhost" {
			path = rest[len(host):]
		} else if startsWithDrive(rest) {
			return rest
		}
	}
	if rest, ok := strings.CutPrefix(path, "/"); ok && startsWithDrive(rest) {
		return rest
	}
	return path
}

func startsWithDrive(path string) bool {
	return len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\')
}

// lineRange reads what editors write after #L: 3, 3:9, 3-9 or 3-L9. It returns nothing for anything else.
func lineRange(fragment string) string {
	from, to, isRange := strings.Cut(strings.Replace(fragment, ":", "-", 1), "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 32)
	last, lastErr := strconv.ParseUint(strings.TrimPrefix(to, "L"), 10, 32)
	switch {
	case firstErr != nil || lastErr != nil:
		return ""
	case first == last:
		return fmt.Sprint(first)
	default:
		return fmt.Sprintf("%d-%d", first, last)
	}
}
