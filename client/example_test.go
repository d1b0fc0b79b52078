package client_test

import (
	"context"
	"fmt"
	"os"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func ExampleClient_RunBatch() {
	c, err := client.New(client.Config{Address: os.Getenv("SANDQ_ADDRESS"), APIKey: os.Getenv("SANDQ_API_KEY")})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	jobs := client.Jobs(
		&sandqv1.Job{Language: "python", Code: "print(6 * 7)"},
		&sandqv1.Job{Language: "bash", Code: "exit 1"})
	for execution, err := range c.RunBatch(context.Background(), jobs) {
		if err != nil {
			panic(err)
		}
		fmt.Println(execution.State, execution.Result.Stdout)
	}
}
