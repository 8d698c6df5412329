//go:build integration

package integration_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
)

// These are reserved for documentation. Nothing dials them or looks them up:
// the agent goes through the user's proxy, which is the test's, and leads to its own server.
const firstHost, secondHost = "192.0.2.1", "192.0.2.2"

// registry serves files over HTTPS as both hosts, behind a proxy. All of it is on loopback.
type registry struct {
	// files may be added to until the first request.
	files       fstest.MapFS
	proxyURL    string
	certificate []byte // in PEM
}

func newRegistry(t *testing.T) *registry {
	t.Helper()
	r := &registry{files: fstest.MapFS{}}
	server := httptest.NewUnstartedServer(http.FileServerFS(r.files))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{r.newCertificate(t)}}
	server.StartTLS()
	t.Cleanup(server.Close)

	var tunnels sync.WaitGroup
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodConnect || request.Host != firstHost+":443" && request.Host != secondHost+":443" {
			http.NotFound(w, request)
			return
		}
		tunnels.Add(1)
		defer tunnels.Done()
		tunnel(w, server.Listener.Addr().String())
	}))
	t.Cleanup(func() {
		proxy.Close()
		tunnels.Wait()
	})
	r.proxyURL = proxy.URL
	return r
}

func tunnel(w http.ResponseWriter, address string) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(server, client)
		server.Close()
	})
	_, _ = io.Copy(client, server)
	client.Close()
	requests.Wait()
}

func (r *registry) newCertificate(t *testing.T) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "test registry"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.ParseIP(firstHost), net.ParseIP(secondHost)},
		DNSNames:    []string{"localhost"}, // which Node.js expects of a bare address behind a tunnel
		IsCA:        true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	r.certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func (r *registry) add(path, content string) {
	r.files[strings.TrimPrefix(path, "/")] = &fstest.MapFile{Data: []byte(content)}
}

// tree has the text of each file by its path.
type tree map[string]string

func (files tree) zip(t *testing.T) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, text := range files {
		file, err := writer.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(file, text)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.String()
}

func (files tree) tarball(t *testing.T) string {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressed)
	for name, text := range files {
		require.NoError(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}))
		_, err := io.WriteString(writer, text)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	require.NoError(t, compressed.Close())
	return archive.String()
}
