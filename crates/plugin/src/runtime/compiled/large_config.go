// Plumb builds this into a program whose config is too large to be in a variable when the program starts.
package main

import (
	plumbJSON "encoding/json"
	plumbOS "os"
)

var _ = func() error {
	var config struct{ Values, SecretKeys plumbJSON.RawMessage }
	if err := plumbJSON.NewDecoder(plumbOS.Stdin).Decode(&config); err != nil {
		panic(err)
	}
	_ = plumbOS.Setenv("PULUMI_CONFIG_SECRET_KEYS", string(config.SecretKeys))
	return plumbOS.Setenv("PULUMI_CONFIG", string(config.Values))
}()
