package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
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
	// The last reply to each call that was made, by its place in the script, for the caller to check.
	Replies map[int][]byte `json:"replies"`
}

// replay says that it is ready, and reads the server's address from standard input. Each further line is a number of
// calls to make, going round the script, and is answered with a result. A line that comes sooner ends those calls.
func replay() {
	var calls []call
	check(json.Unmarshal(must(os.ReadFile(*script)), &calls))
	for i := range calls {
		calls[i].Method = "/" + service + "/" + calls[i].Method
	}
	lines := make(chan string, 1)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
		os.Exit(0)
	}()
	fmt.Println("ready")
	connection := must(grpc.NewClient("passthrough:///"+<-lines,
		grpc.WithTransportCredentials(transportCredentials()),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}))))

	next := 0
	for line := range lines {
		count := must(strconv.Atoi(line))
		outcome := result{Replies: make(map[int][]byte, min(count, len(calls)))}
		start := time.Now()
		for ; outcome.Calls < count && len(lines) == 0; outcome.Calls++ {
			began := time.Now()
			outcome.Replies[next] = invoke(connection, calls[next])
			outcome.SlowestMs = max(outcome.SlowestMs, time.Since(began).Seconds()*1000)
			next = (next + 1) % len(calls)
		}
		outcome.Seconds = time.Since(start).Seconds()
		check(json.NewEncoder(os.Stdout).Encode(outcome))
	}
}

func invoke(connection *grpc.ClientConn, call call) (reply []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	err := connection.Invoke(ctx, call.Method, call.Request, &reply)
	// The autoscaler reads this as "use the defaults".
	if status.Code(err) == codes.Unimplemented && strings.HasSuffix(call.Method, "/NodeGroupGetOptions") {
		return nil
	}
	if err != nil {
		log.Fatalf("%s: %v", call.Method, err)
	}
	return reply
}
