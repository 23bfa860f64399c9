// Runs in the guest. Prints the version of HTTP and the body that each URL gives.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	for _, url := range os.Args[1:] {
		response, err := http.Get(url)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(response.Proto, " ")
		io.Copy(os.Stdout, response.Body)
	}
}
