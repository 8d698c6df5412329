package diagnostics

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sourcegraph/jsonrpc2"
)

// toy is a server for a language of two statements: "def NAME" and "use NAME". To use
// a name that no file defines is an error. It checks the open files only, as most servers do.
type toy struct {
	// style is how its errors are had: "push", "pull", "tsserver", or "terse", which pushes nothing for a clean file.
	style string
	// startTime passes before it answers "initialize", and checkTime, shown as progress, before it pushes.
	startTime, checkTime time.Duration
	// secondStage, if set, has it push an empty report first, and the true one that much later.
	secondStage time.Duration

	root string
	open map[string]string // texts by URI
	told map[string]bool   // the URIs that it last pushed errors for
}

type toyParams struct {
	RootURI      string
	TextDocument struct {
		URI, Text string
	}
	ContentChanges []struct{ Text string }
	Position       struct{ Line int }
	Arguments      []json.RawMessage
}

type object = map[string]any

// serve returns when the connection has ended.
func (s *toy) serve(conn io.ReadWriteCloser) {
	s.open = map[string]string{}
	s.told = map[string]bool{}
	stream := jsonrpc2.NewBufferedStream(conn, jsonrpc2.VSCodeObjectCodec{})
	handler := jsonrpc2.HandlerWithError(s.handle).SuppressErrClosed()
	<-jsonrpc2.NewConn(context.Background(), stream, handler, jsonrpc2.SetLogger(log.New(io.Discard, "", 0))).DisconnectNotify()
}

func (s *toy) handle(ctx context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	var params toyParams
	if err := json.Unmarshal(*request.Params, &params); err != nil {
		return nil, err
	}
	uri := params.TextDocument.URI
	switch request.Method {
	case "initialize":
		s.root = params.RootURI
		pause(ctx, s.startTime)
		return object{"capabilities": s.capabilities()}, nil
	case "initialized":
		// Not in a style that pauses: two writers would then meet at a mutex, which stops a bubble's clock.
		if s.style == "pull" {
			_, err := conn.DispatchCall(ctx, "workspace/configuration", object{"items": []object{{"section": "toy"}}})
			return nil, err
		}
	case "textDocument/didOpen":
		s.change(ctx, conn, uri, params.TextDocument.Text)
	case "textDocument/didChange":
		s.change(ctx, conn, uri, params.ContentChanges[0].Text)
	case "textDocument/didClose":
		delete(s.open, uri)
		s.push(ctx, conn, uri, nil)
		s.check(ctx, conn)
	case "textDocument/documentSymbol":
		return s.statements(uri, "def", func(line int, _ string) object {
			return object{"range": lineSpan(line), "selectionRange": lineSpan(line)}
		}), nil
	case "textDocument/references":
		return s.references(uri, params.Position.Line), nil
	case "textDocument/diagnostic":
		return object{"kind": "full", "items": s.errors(uri)}, nil
	case "workspace/executeCommand":
		return s.tsserver(params.Arguments)
	}
	return nil, nil
}

func (s *toy) capabilities() object {
	capabilities := object{"documentSymbolProvider": true, "referencesProvider": object{}, "diagnosticProvider": s.style == "pull"}
	if s.style == "tsserver" {
		capabilities["executeCommandProvider"] = object{"commands": []string{"typescript.tsserverRequest"}}
	}
	return capabilities
}

func (s *toy) change(ctx context.Context, conn *jsonrpc2.Conn, uri, text string) {
	switch {
	case strings.Contains(text, "crash"):
		conn.Close()
	case strings.Contains(text, "hang"):
		pause(ctx, 2*hangTime)
	}
	s.open[uri] = text
	s.check(ctx, conn)
}

func (s *toy) check(ctx context.Context, conn *jsonrpc2.Conn) {
	if s.style == "pull" || s.style == "tsserver" {
		return
	}
	reports := map[string][]object{}
	for uri := range s.open {
		found := s.errors(uri)
		if len(found) > 0 || s.told[uri] || s.style != "terse" {
			reports[uri] = found
		}
		s.told[uri] = len(found) > 0
	}
	if s.secondStage > 0 {
		for uri, found := range reports {
			s.push(ctx, conn, uri, nil)
			time.AfterFunc(s.secondStage, func() { s.push(ctx, conn, uri, found) })
		}
		return
	}
	_ = conn.Notify(ctx, "$/progress", object{"token": 1, "value": object{"kind": "begin"}})
	pause(ctx, s.checkTime)
	for uri, found := range reports {
		s.push(ctx, conn, uri, found)
	}
	_ = conn.Notify(ctx, "$/progress", object{"token": 1, "value": object{"kind": "end"}})
}

func (s *toy) push(ctx context.Context, conn *jsonrpc2.Conn, uri string, found []object) {
	warning := object{"range": lineSpan(0), "severity": 2, "message": "a warning about " + s.root}
	_ = conn.Notify(ctx, "textDocument/publishDiagnostics", object{"uri": uri, "diagnostics": append(found, warning)})
}

// files returns the URIs of the open files and of those on disk.
func (s *toy) files() []string {
	var uris []string
	for uri := range s.open {
		uris = append(uris, uri)
	}
	entries, _ := os.ReadDir(pathOf(s.root))
	for _, entry := range entries {
		uris = append(uris, s.root+"/"+entry.Name())
	}
	slices.Sort(uris)
	return slices.Compact(uris)
}

func (s *toy) lines(uri string) []string {
	text, open := s.open[uri]
	if !open {
		data, _ := os.ReadFile(pathOf(uri))
		text = string(data)
	}
	return strings.Split(text, "\n")
}

// statements describes a file's statements of one kind, leaving out those for which describe returns nil.
func (s *toy) statements(uri, keyword string, describe func(line int, name string) object) []object {
	var all []object
	for i, line := range s.lines(uri) {
		if name, ok := strings.CutPrefix(line, keyword+" "); ok && describe(i, name) != nil {
			all = append(all, describe(i, name))
		}
	}
	return all
}

func (s *toy) errors(uri string) []object {
	return s.statements(uri, "use", func(line int, name string) object {
		if slices.ContainsFunc(s.files(), func(other string) bool { return slices.Contains(s.lines(other), "def "+name) }) {
			return nil
		}
		return object{"range": lineSpan(line), "severity": 1, "message": "undefined:\n  " + name}
	})
}

func (s *toy) references(uri string, line int) []object {
	name := strings.TrimPrefix(s.lines(uri)[line], "def ")
	var uses []object
	for _, other := range s.files() {
		if slices.Contains(s.lines(other), "use "+name) {
			uses = append(uses, object{"uri": other})
		}
	}
	return uses
}

func (s *toy) tsserver(arguments []json.RawMessage) (any, error) {
	var about struct{ File string }
	if err := json.Unmarshal(arguments[1], &about); err != nil || string(arguments[0]) != `"semanticDiagnosticsSync"` {
		return object{}, err
	}
	body := []object{{"category": "suggestion", "text": "unused"}}
	for _, found := range s.errors(about.File) {
		line := found["range"].(object)["start"].(object)["line"].(int)
		body = append(body, object{"category": "error", "text": found["message"], "start": object{"line": line + 1, "offset": 1}})
	}
	return object{"body": body}, nil
}

func lineSpan(line int) object {
	return object{"start": object{"line": line}, "end": object{"line": line}}
}

func pathOf(uri string) string {
	address, _ := url.Parse(uri)
	if rest := strings.TrimPrefix(address.Path, "/"); filepath.VolumeName(rest) != "" {
		return rest
	}
	return address.Path
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
