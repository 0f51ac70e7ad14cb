package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
)

// The autoscaler's own deadline. It costs the server a header and a timer on every call.
const deadline = 5 * time.Second

type call struct {
	Method  string
	Request []byte
}

type result struct {
	Calls     int     `json:"calls"`
	Seconds   float64 `json:"seconds"`
	SlowestMs float64 `json:"slowestMs"`
	// The last reply to each call of the script, for the caller to check.
	Replies [][]byte `json:"replies"`
}

// replay says that it is ready, reads the server's address from standard input, and prints a result.
func replay() {
	var calls []call
	check(json.Unmarshal(must(os.ReadFile(*script)), &calls))
	for i := range calls {
		calls[i].Method = "/" + service + "/" + calls[i].Method
	}
	fmt.Println("ready")
	input := bufio.NewScanner(os.Stdin)
	if !input.Scan() {
		return
	}
	connection := must(grpc.NewClient("passthrough:///"+input.Text(),
		grpc.WithTransportCredentials(transportCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}))))
	var ended atomic.Bool
	go func() {
		input.Scan()
		ended.Store(true)
	}()

	outcome := result{Replies: make([][]byte, len(calls))}
	start := time.Now()
	for ; outcome.Calls < len(calls) || (*repeat && !ended.Load()); outcome.Calls++ {
		i := outcome.Calls % len(calls)
		began := time.Now()
		ctx, cancel := context.WithTimeout(context.Background(), deadline)
		if err := connection.Invoke(ctx, calls[i].Method, calls[i].Request, &outcome.Replies[i]); err != nil {
			log.Fatalf("%s: %v", calls[i].Method, err)
		}
		cancel()
		outcome.SlowestMs = max(outcome.SlowestMs, time.Since(began).Seconds()*1000)
	}
	outcome.Seconds = time.Since(start).Seconds()
	check(json.NewEncoder(os.Stdout).Encode(outcome))
}
