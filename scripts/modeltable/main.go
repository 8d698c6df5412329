// Command modeltable regenerates the table of models from the dataset in the npm package @earendil-works/pi-ai.
//
//	go run ./scripts/modeltable PACKAGE.tgz TABLE.tsv
//
// `make models` fetches the latest package and runs this.
package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: modeltable PACKAGE.tgz TABLE.tsv")
	}
	if err := regenerate(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func regenerate(packagePath, tablePath string) error {
	archive, err := os.Open(packagePath)
	if err != nil {
		return err
	}
	defer archive.Close()
	files, err := unpack(archive)
	if err != nil {
		return fmt.Errorf("%s: %w", packagePath, err)
	}
	table, err := render(files)
	if err != nil {
		return fmt.Errorf("%s: %w", packagePath, err)
	}
	return os.WriteFile(tablePath, []byte(table), 0o644)
}

// dataset holds the package's JSON files by their paths.
type dataset map[string][]byte

func unpack(archive io.Reader) (dataset, error) {
	const maxBytes = 256 << 20
	plain, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	files := dataset{}
	entries := tar.NewReader(io.LimitReader(plain, maxBytes))
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(entry.Name, ".json") {
			continue
		}
		files[entry.Name], err = io.ReadAll(entries)
		if err != nil {
			return nil, err
		}
	}
}
