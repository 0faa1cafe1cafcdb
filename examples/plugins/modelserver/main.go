// Modelserver stands in for a model server, so that the model plugin can be tried without one. It is
// no model: it scales each score by a number from 0.5 to 1.5 that is a hash of the user and the item.
package main

import (
	"encoding/json"
	"flag"
	"hash/crc32"
	"log"
	"math"
	"net/http"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:8501", "the `ADDRESS` to listen on")
	flag.Parse()
	http.HandleFunc("POST /", predict)
	log.Println("listening on", *listen)
	log.Fatal(http.ListenAndServe(*listen, nil))
}

func predict(w http.ResponseWriter, r *http.Request) {
	var question struct {
		Instances []struct {
			User, Item string
			Score      float64
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	predictions := make([]float64, len(question.Instances))
	for i, x := range question.Instances {
		predictions[i] = x.Score * (0.5 + float64(crc32.ChecksumIEEE([]byte(x.User+"/"+x.Item)))/math.MaxUint32)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"predictions": predictions})
}
