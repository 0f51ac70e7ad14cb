package main

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/types"
)

type element struct {
	XMLName  xml.Name
	Type     string    `xml:"http://www.w3.org/2001/XMLSchema-instance type,attr"`
	Children []element `xml:",any"`
}

// The simulator takes any elements in any order. A real vCenter holds a request to its schema, from which
// govmomi's structs are generated, so those can judge in its place.
func refuseWhatVCenterWould(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = checkRequest(r.Header.Get("SOAPAction"), body)
		}
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault>`+
				`<faultstring>%s</faultstring><detail><InvalidRequestFault/></detail></s:Fault></s:Body></s:Envelope>`,
				html.EscapeString(err.Error()))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func checkRequest(action string, body []byte) error {
	if !strings.Contains(action, "urn:vim25/") {
		return fmt.Errorf("SOAPAction names no version")
	}
	var envelope struct{ Body element }
	if err := xml.Unmarshal(body, &envelope); err != nil {
		return err
	}
	for _, call := range envelope.Body.Children {
		declared, known := types.TypeFunc()(call.XMLName.Local)
		if !known || call.XMLName.Space != "urn:vim25" {
			return fmt.Errorf("unknown method %s", call.XMLName.Local)
		}
		if err := checkElement(call, declared); err != nil {
			return err
		}
	}
	return nil
}

func checkElement(given element, declared reflect.Type) error {
	actual, err := typeOf(given, declared)
	if err != nil {
		return err
	}
	fields := fieldsOf(actual)
	position, seen := 0, map[string]bool{}
	for _, child := range given.Children {
		name := child.XMLName.Local
		index := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if index < position || (seen[name] && fields[index].kind.Kind() != reflect.Slice) {
			return fmt.Errorf("Unexpected element tag %q in %s", name, actual.Name())
		}
		position, seen[name] = index, true
		if err := checkElement(child, fields[index].kind); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if f.required && !seen[f.name] {
			return fmt.Errorf("Required property %s is missing from %s", f.name, actual.Name())
		}
	}
	return nil
}

// The type that the element names with xsi:type, or else the one that its place calls for.
func typeOf(given element, declared reflect.Type) (reflect.Type, error) {
	for declared.Kind() == reflect.Pointer || declared.Kind() == reflect.Slice {
		declared = declared.Elem()
	}
	isOpen := declared.Kind() == reflect.Interface
	name := given.Type
	if strings.HasPrefix(name, "xsd:") || (name == "" && !isOpen) {
		return declared, nil
	}
	if name == "" {
		name = strings.TrimPrefix(declared.Name(), "Base")
	}
	actual, known := types.TypeFunc()(name)
	if !known || !(actual == declared || (isOpen && reflect.PointerTo(actual).Implements(declared))) {
		return nil, fmt.Errorf("%s cannot have the type %q", given.XMLName.Local, given.Type)
	}
	return actual, nil
}

type field struct {
	name     string
	kind     reflect.Type
	required bool
}

// A struct's child elements in order, those of its base types first.
func fieldsOf(kind reflect.Type) (fields []field) {
	if kind.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(kind) {
		name, options, _ := strings.Cut(f.Tag.Get("xml"), ",")
		if name != "" && options != "attr" {
			optional := strings.Contains(options, "omitempty") || f.Type.Kind() == reflect.Pointer
			fields = append(fields, field{name, f.Type, !optional})
		}
	}
	return fields
}
