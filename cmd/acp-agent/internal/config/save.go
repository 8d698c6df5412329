package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/acpagent/acp-agent/internal/atomicfile"
)

// Choice is what setup decides. An empty BaseURL or Key leaves the provider's as it is.
type Choice struct {
	Provider, Model, BaseURL, Key string
}

// Save puts a choice in the config file, which it makes private, and keeps the other settings and the comments.
// The address, key and headers of a provider that is replaced move to its own [providers.NAME].
func Save(path string, choice Choice) error {
	text, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text, err = choice.apply(text); err != nil {
		return inFile(path, err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// An old file keeps its mode, so it becomes private before it holds the key.
	if err := os.Chmod(path, 0o600); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return atomicfile.Write(path, []byte(text), 0o600)
}

// Parses reports why [Save] would refuse the file, if it would.
func Parses(path string) error {
	text, err := readText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, err = parseDocument(text)
	return inFile(path, err)
}

func (c Choice) apply(text string) (string, error) {
	crlf := strings.Contains(text, "\r\n")
	e := editor{}
	e.replace(strings.ReplaceAll(text, "\r\n", "\n"))
	if e.err != nil {
		return "", e.err
	}
	owner := e.owner()
	if owner != "" && owner != c.Provider {
		e.retire(owner)
	}
	for _, table := range [][]string{nil, {"providers", c.Provider}} {
		address, key := e.find(append(table, "base_url")...), e.find(append(table, "api_key")...)
		if c.BaseURL != "" && c.Key == "" && address != nil && key != nil && hostOf(address.text) != hostOf(c.BaseURL) {
			e.remove(key) // it was for the old address
		}
	}
	e.set(nil, "provider", c.Provider)
	e.set(nil, "model", c.Model)
	for _, pair := range [][2]string{{"base_url", c.BaseURL}, {"api_key", c.Key}} {
		table := []string{"providers", c.Provider}
		if e.find(pair[0]) != nil || e.find(table...) == nil {
			table = nil
		}
		if pair[1] != "" {
			e.set(table, pair[0], pair[1])
		}
	}
	if crlf {
		return strings.ReplaceAll(e.text, "\n", "\r\n"), e.err
	}
	return e.text, e.err
}

// editor changes a document's text in place. After an error it does nothing.
type editor struct {
	document
	err error
}

func (e *editor) replace(text string) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if e.err != nil {
		return
	}
	var doc document
	if doc, e.err = parseDocument(text); e.err == nil {
		e.document = doc
	}
}

// find looks keys up as loading does: in any letter case, and with a dotted name quoted or not.
func (e *editor) find(path ...string) *value {
	at := e.root
	for _, name := range path {
		if at = lookup(at, name); at == nil {
			return nil
		}
	}
	return at
}

func lookup(table *value, name string) *value {
	for _, child := range table.children {
		if fold(child.name) == fold(name) {
			return child
		}
		if rest, ok := strings.CutPrefix(name, child.name+"."); ok && lookup(child, rest) != nil {
			return lookup(child, rest)
		}
	}
	return nil
}

func (e *editor) get(key string) string {
	if v := e.find(key); v != nil {
		return strings.TrimSpace(v.text)
	}
	return ""
}

// owner is the provider that the file's top-level address and key are for, if that can be told.
func (e *editor) owner() string {
	switch address := e.get("base_url"); {
	case e.get("provider") != "":
		return canonical(e.get("provider"))
	case vendorAt(address).Name != "":
		return vendorAt(address).Name
	case address != "":
		return compatible
	}
	return issuer(e.get("api_key"))
}

// retire moves what belongs to a provider out of the way of the next.
func (e *editor) retire(provider string) {
	table := []string{"providers", provider}
	for _, key := range []string{"base_url", "api_key"} {
		if text := e.get(key); text != "" {
			e.remove(e.find(key))
			e.set(table, key, text)
		}
	}
	for e.err == nil && e.find("headers") != nil && len(e.find("headers").children) > 0 {
		old := e.find("headers")
		moved := old.children[:1]
		if old.end > 0 { // an inline table goes at once
			moved = old.children
			e.remove(old)
		} else {
			e.remove(moved[0])
		}
		for _, header := range moved {
			e.set(append(slices.Clone(table), "headers"), header.name, header.text)
		}
	}
	for _, key := range []string{"fallback_model", "review_model"} {
		if name := e.get(key); name != "" && !strings.Contains(name, "/") {
			e.set(nil, key, provider+"/"+name)
		}
	}
}

// remove leaves a comment that follows on the same line.
func (e *editor) remove(v *value) {
	if v.end == 0 {
		e.err = v.errorf("%s must be a single value", shown(v.name))
		return
	}
	e.replace(e.text[:v.start] + strings.TrimPrefix(strings.TrimLeft(e.text[v.end:], " \t"), "\n"))
}

func (e *editor) set(table []string, key, text string) {
	pair, parent := bareOrQuoted(key)+" = "+quote(text), e.find(table...)
	if old := e.find(append(slices.Clone(table), key)...); old != nil && old.end > 0 {
		written, _, _ := strings.Cut(e.text[old.start:old.end], "=")
		e.replace(e.text[:old.start] + written + "= " + quote(text) + e.text[old.end:])
		return
	}
	last := 0 // the end of the table's last pair, or else its heading
	if parent != nil {
		last = parent.heading
		for _, child := range parent.children {
			last = max(last, child.end)
		}
	}
	switch {
	case parent != nil && parent.end > 0: // an inline table
		open := parent.start + strings.IndexByte(e.text[parent.start:], '{') + 1
		if last > 0 {
			pair += ","
		}
		e.replace(e.text[:open] + " " + pair + e.text[open:])
	case last > 0:
		last += strings.IndexByte(e.text[last:], '\n') + 1
		e.replace(e.text[:last] + pair + "\n" + e.text[last:])
	case len(table) == 0:
		e.replace(pair + "\n" + e.text)
	default:
		names := make([]string, len(table))
		for i, name := range table {
			names[i] = bareOrQuoted(name)
			if existing := e.find(table[:i+1]...); existing != nil && fold(existing.name) != fold(name) {
				names[i] = name // the file has it unquoted, and so split at its dots
			}
		}
		e.replace(e.text + "\n[" + strings.Join(names, ".") + "]\n" + pair + "\n")
	}
	if saved := e.find(append(slices.Clone(table), key)...); e.err == nil && (saved == nil || saved.text != text) {
		e.err = fmt.Errorf("%s can't be added to the file as it is laid out: give each provider a [providers.NAME] heading", key)
	}
}

func bareOrQuoted(key string) string {
	if key == "" || strings.Trim(strings.ToLower(key), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		return quote(key)
	}
	return key
}
