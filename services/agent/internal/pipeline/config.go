package pipeline

import (
	"errors"
	"reflect"
	"strings"
)

// A Stage is one item of pipeline_stages. Exactly one field is set.
type Stage struct {
	CRI       *CRI       `yaml:"cri"`
	Docker    *Docker    `yaml:"docker"`
	Multiline *Multiline `yaml:"multiline"`

	JSON   *JSON   `yaml:"json"`
	Logfmt *Logfmt `yaml:"logfmt"`
	Regex  *Regex  `yaml:"regex"`

	Template   *Template   `yaml:"template"`
	Replace    *Replace    `yaml:"replace"`
	Decolorize *Decolorize `yaml:"decolorize"`

	Timestamp    *Timestamp    `yaml:"timestamp"`
	Output       *Output       `yaml:"output"`
	Labels       *Labels       `yaml:"labels"`
	StaticLabels *StaticLabels `yaml:"static_labels"`
	LabelDrop    *LabelDrop    `yaml:"labeldrop"`
	LabelAllow   *LabelAllow   `yaml:"labelallow"`
	Metadata     *Metadata     `yaml:"structured_metadata"`

	Match    *Match    `yaml:"match"`
	Drop     *Drop     `yaml:"drop"`
	Sampling *Sampling `yaml:"sampling"`
}

// A stageConfig is the settings of one kind of stage.
type stageConfig interface {
	compile(p *Pipeline) (action, error)
}

// only returns the one field that is set, and its name.
func (s Stage) only() (kind string, config stageConfig, err error) {
	var kinds []string
	for field, value := range reflect.ValueOf(s).Fields() {
		if !value.IsNil() {
			kinds, config = append(kinds, field.Tag.Get("yaml")), value.Interface().(stageConfig)
		}
	}
	switch len(kinds) {
	case 0:
		return "", nil, errors.New("it is empty")
	case 1:
		return kinds[0], config, nil
	}
	return "", nil, errors.New(strings.Join(kinds, " and ") + " must each be an item of their own")
}
