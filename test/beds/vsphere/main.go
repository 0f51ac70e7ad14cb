// A vCenter for tests: govmomi's simulator on a free loopback port, with a template, a check of each request
// against the API's types, and /control for what a test wants to go wrong or to see.
// It prints its address as one line of JSON, and ends when its standard input closes.
package main

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/simulator"
)

const (
	username = "kubellows@vsphere.local"
	// Has what XML must escape.
	password = `p<a>ss&"wörd'`
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	model := simulator.VPX()
	model.Datastore = 2
	model.Portgroup = 2
	model.OpaqueNetwork = 1
	defer model.Remove()
	check(model.Create())
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword(username, password)}
	backdoor := model.Service.NewServer()
	admin := must(govmomi.NewClient(ctx, backdoor.URL, false))
	finder := find.NewFinder(admin.Client)
	prepareInventory(finder)

	control := &control{model: model, admin: admin, finder: finder}
	model.Map().Handler = control.intercept
	routes := http.NewServeMux()
	routes.Handle("/sdk", refuseWhatVCenterWould(model.Service.ServeMux))
	routes.Handle("/control", control)
	server := httptest.NewTLSServer(routes)

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	check(json.NewEncoder(os.Stdout).Encode(map[string]any{
		"url": server.URL, "username": username, "password": password, "tls": map[string]string{"ca": string(ca)},
	}))
	must(io.Copy(io.Discard, os.Stdin))
}

// Turns the model's four VMs into two templates, of which `debian` has a snapshot, and two VMs of other people.
func prepareInventory(finder *find.Finder) {
	root := must(finder.Folder(ctx, "/DC0/vm"))
	must(root.CreateFolder(ctx, "k8s"))
	must(root.CreateFolder(ctx, "elsewhere"))
	names := []string{"debian", "no-snapshot", "old", "database"}
	for index, vm := range must(finder.VirtualMachineList(ctx, "/DC0/vm/DC0_*")) {
		check(must(vm.Rename(ctx, names[index])).Wait(ctx))
		if index < 2 {
			check(must(vm.PowerOff(ctx)).Wait(ctx))
			if index == 0 {
				check(must(vm.CreateSnapshot(ctx, "base", "", false, false)).Wait(ctx))
			}
			check(vm.MarkAsTemplate(ctx))
		}
	}
}
