// Modelserver is a fake model server, for trying the model plugin. It multiplies each score by a number from 0.5 to
// 1.5, which is a hash of the user and the item.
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
	var request struct {
		Instances []struct {
			User, Item string
			Score      float64
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	predictions := make([]float64, len(request.Instances))
	for i, x := range request.Instances {
		predictions[i] = x.Score * (0.5 + float64(crc32.ChecksumIEEE([]byte(x.User+"/"+x.Item)))/math.MaxUint32)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"predictions": predictions})
}
