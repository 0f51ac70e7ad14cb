// The Go half of the benchmark: a client that replays recorded calls, and a server that does nothing.
// Both pass messages as bytes, so neither needs generated code.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"log"
	"os"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
)

const service = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider"

var (
	script = flag.String("script", "", "replay the calls in this file; without it, serve")
	ca     = flag.String("ca", "", "for mutual TLS: the CA of the peer's certificate")
	cert   = flag.String("cert", "", "for mutual TLS: our certificate")
	key    = flag.String("key", "", "for mutual TLS: our key")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *script == "" {
		serve()
	} else {
		replay()
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func transportCredentials() credentials.TransportCredentials {
	if *cert == "" {
		return insecure.NewCredentials()
	}
	authority := x509.NewCertPool()
	authority.AppendCertsFromPEM(must(os.ReadFile(*ca)))
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(*cert, *key))},
		RootCAs:      authority,
		ClientCAs:    authority,
		ClientAuth:   tls.RequireAndVerifyClientCert,
	})
}

// rawCodec sends a []byte, and receives into a *[]byte or, given nil, into nothing.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, message any) error {
	if bytes, ok := message.(*[]byte); ok {
		*bytes = data.Materialize()
	}
	return nil
}
