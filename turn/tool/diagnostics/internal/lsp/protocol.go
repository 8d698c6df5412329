package lsp

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
)

// clientCapabilities ask for diagnostics, pushed or pulled, and for the signs that a server is at work.
// Without relatedInformation, clangd adds line numbers to its messages, which then differ after every edit.
// serverStatusNotification is rust-analyzer's.
const clientCapabilities = `{
	"workspace": {"workspaceFolders": true},
	"window": {"workDoneProgress": true},
	"textDocument": {
		"synchronization": {"didSave": true},
		"publishDiagnostics": {"versionSupport": true, "relatedInformation": true},
		"diagnostic": {},
		"documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
		"references": {}
	},
	"experimental": {"serverStatusNotification": true}
}`

// The error codes with which a server asks for a request to be made again.
const (
	codeContentModified = -32801
	codeServerCancelled = -32802
)

type initializeParams struct {
	// ProcessID stays null: a server would watch for that process, which it can't see from a sandbox, and exit.
	ProcessID        *int              `json:"processId"`
	RootURI          string            `json:"rootUri"`
	WorkspaceFolders []workspaceFolder `json:"workspaceFolders"`
	Capabilities     json.RawMessage   `json:"capabilities"`
	Options          json.RawMessage   `json:"initializationOptions,omitempty"`
}

type workspaceFolder struct {
	URI  string `json:"uri"`
	Name string `json:"name"`
}

type serverCapabilities struct {
	Diagnostics offered `json:"diagnosticProvider"`
	Symbols     offered `json:"documentSymbolProvider"`
	References  offered `json:"referencesProvider"`
	Execute     struct {
		Commands []string `json:"commands"`
	} `json:"executeCommandProvider"`
}

// offered reads a capability, which is either a boolean or an object of options.
type offered bool

func (o *offered) UnmarshalJSON(data []byte) error {
	*o = string(data) != "false" && string(data) != "null"
	return nil
}

// documentParams serves every message about one document.
type documentParams struct {
	Document documentID `json:"textDocument"`
	Changes  []fullText `json:"contentChanges,omitempty"`
}

type documentID struct {
	URI      string  `json:"uri"`
	Language string  `json:"languageId,omitempty"`
	Version  int     `json:"version,omitempty"`
	Text     *string `json:"text,omitempty"`
}

type fullText struct {
	Text string `json:"text"`
}

type fileEvents struct {
	Changes []fileEvent `json:"changes"`
}

type fileEvent struct {
	URI  string `json:"uri"`
	Type Event  `json:"type"`
}

// position counts from zero.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct {
	Start position `json:"start"`
	End   position `json:"end"`
}

type diagnostic struct {
	Range span `json:"range"`
	// Severity is 1 for an error. A server that leaves it out leaves the choice to the client.
	Severity int    `json:"severity"`
	Message  string `json:"message"`
}

type publishParams struct {
	URI         string       `json:"uri"`
	Version     int          `json:"version"`
	Diagnostics []diagnostic `json:"diagnostics"`
}

type progressParams struct {
	Token json.RawMessage `json:"token"`
	Value struct {
		Kind string `json:"kind"`
	} `json:"value"`
}

// toURI returns the file URI of an absolute path.
func toURI(path string) string {
	slashed := filepath.ToSlash(path)
	if !strings.HasPrefix(slashed, "/") {
		slashed = "/" + slashed // before a drive letter
	}
	return (&url.URL{Scheme: "file", Path: slashed}).String()
}

// toPath returns the path that a file URI names, however the server has escaped it, or else "".
func toPath(uri string) string {
	address, err := url.Parse(uri)
	if err != nil || address.Scheme != "file" {
		return ""
	}
	path := filepath.FromSlash(address.Path)
	if rest := strings.TrimPrefix(path, `\`); len(filepath.VolumeName(rest)) == len("C:") {
		path = strings.ToUpper(rest[:1]) + rest[1:] // servers lower the drive letter
	}
	return filepath.Clean(path)
}
