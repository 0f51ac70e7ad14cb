package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"

	"google.golang.org/grpc"
)

// serve prints its address, and gives the methods named as arguments an empty reply until standard input closes.
func serve() {
	description := grpc.ServiceDesc{ServiceName: service}
	for _, method := range flag.Args() {
		description.Methods = append(description.Methods, grpc.MethodDesc{MethodName: method, Handler: doNothing})
	}
	server := grpc.NewServer(grpc.Creds(transportCredentials()), grpc.ForceServerCodecV2(rawCodec{}))
	server.RegisterService(&description, nil)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println(listener.Addr())
	go server.Serve(listener)
	io.Copy(io.Discard, os.Stdin)
}

func doNothing(_ any, _ context.Context, receive func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
	return []byte{}, receive(nil)
}
