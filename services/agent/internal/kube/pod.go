package kube

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const metaPrefix = "__meta_kubernetes_"

// A pod is the part of the API's Pod that labels are made from. JSON names match in any case.
type pod struct {
	Metadata struct {
		Name, Namespace, UID, ResourceVersion string
		Labels, Annotations                   map[string]string
		OwnerReferences                       []struct {
			Kind, Name string
			Controller bool
		}
	}
	Spec struct {
		NodeName                                        string
		Containers, InitContainers, EphemeralContainers []container
	}
	Status struct {
		Phase, PodIP, HostIP                     string
		Conditions                               []struct{ Type, Status string }
		ContainerStatuses, InitContainerStatuses []struct{ Name, ContainerID string }
	}
}

type container struct{ Name, Image string }

// containers returns the labels of each container, as Prometheus's pod role names them.
func (p *pod) containers() (list []map[string]string) {
	shared := p.labels()
	for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers, p.Spec.EphemeralContainers) {
		set := maps.Clone(shared)
		set[metaPrefix+"pod_container_name"] = c.Name
		set[metaPrefix+"pod_container_image"] = c.Image
		set[metaPrefix+"pod_container_init"] = strconv.FormatBool(slices.Contains(p.Spec.InitContainers, c))
		for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
			if status.Name == c.Name {
				set[metaPrefix+"pod_container_id"] = status.ContainerID
			}
		}
		list = append(list, set)
	}
	return list
}

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_]`)

func (p *pod) labels() map[string]string {
	set := map[string]string{"__address__": p.Status.PodIP, metaPrefix + "namespace": p.Metadata.Namespace}
	add := func(name, value string) { set[metaPrefix+"pod_"+notInName.ReplaceAllString(name, "_")] = value }
	add("name", p.Metadata.Name)
	add("uid", p.Metadata.UID)
	add("ip", p.Status.PodIP)
	add("host_ip", p.Status.HostIP)
	add("node_name", p.Spec.NodeName)
	add("phase", p.Status.Phase)
	add("ready", "unknown")
	for _, c := range p.Status.Conditions {
		if c.Type == "Ready" {
			add("ready", strings.ToLower(c.Status))
		}
	}
	for _, owner := range p.Metadata.OwnerReferences {
		if owner.Controller {
			add("controller_kind", owner.Kind)
			add("controller_name", owner.Name)
		}
	}
	for kind, items := range map[string]map[string]string{"label": p.Metadata.Labels, "annotation": p.Metadata.Annotations} {
		// Sorted, so that two keys with one label name always give the same value.
		for _, key := range slices.Sorted(maps.Keys(items)) {
			add(kind+"_"+key, items[key])
			add(kind+"present_"+key, "true")
		}
	}
	return set
}
