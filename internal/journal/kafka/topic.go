package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// maxBatchBytes has room for an entry of 16 MiB that does not compress, with its labels.
	maxBatchBytes = 17 << 20
	sizeSetting   = "max.message.bytes"
)

// ensureTopic loads the first topology, creating Kerf's own topic if need be.
func (j *Journal) ensureTopic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	_, err := j.refresh(ctx)
	if errors.Is(err, errNoTopic) {
		if err := j.createTopic(ctx); err != nil {
			return err
		}
	}
	// Brokers learn of a new topic a moment after the controller.
	for (errors.Is(err, errNoTopic) || kerr.IsRetriable(err)) && pause(ctx, 50*time.Millisecond) == nil {
		_, err = j.refresh(ctx)
	}
	return err
}

func (j *Journal) createTopic(ctx context.Context) error {
	_, err := kadm.NewClient(j.client).CreateTopic(ctx, j.cfg.Partitions, j.cfg.Replicas, map[string]*string{
		"min.insync.replicas":            new(strconv.Itoa(int(min(j.cfg.Replicas, 2)))),
		"unclean.leader.election.enable": new("false"),
		"cleanup.policy":                 new("delete"),
		"retention.ms":                   new(strconv.FormatInt(j.cfg.Retention.Milliseconds(), 10)),
		"retention.bytes":                new("-1"),
		"message.timestamp.type":         new("LogAppendTime"), // one clock for the dedupe window
		sizeSetting:                      new(strconv.Itoa(maxBatchBytes)),
	}, j.cfg.Topic)
	switch {
	case err == nil || errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case errors.Is(err, kerr.InvalidReplicationFactor):
		return fmt.Errorf("create it with %d replicas: start that many brokers, or lower --kafka-replicas: %w", j.cfg.Replicas, err)
	}
	return fmt.Errorf("create it: %w", err)
}

// batchLimit returns the size of the largest batch that Kerf's own topic takes.
// A topic that someone else made usually stops at 1 MB, and is raised.
func (j *Journal) batchLimit(ctx context.Context) (int32, error) {
	admin := kadm.NewClient(j.client)
	configs, err := admin.DescribeTopicConfigs(ctx, j.cfg.Topic)
	if err != nil {
		return 0, err
	}
	topic, err := configs.On(j.cfg.Topic, func(c *kadm.ResourceConfig) error { return c.Err })
	if err != nil {
		return 0, fmt.Errorf("read the topic's settings: %w", err)
	}
	limit := int64(1_000_000)
	for _, c := range topic.Configs {
		if n, err := strconv.ParseInt(c.MaybeValue(), 10, 32); c.Key == sizeSetting && err == nil {
			limit = n
		}
	}
	if limit >= maxBatchBytes {
		return maxBatchBytes, nil
	}
	raise := []kadm.AlterConfig{{Name: sizeSetting, Value: new(strconv.Itoa(maxBatchBytes))}}
	answers, err := admin.AlterTopicConfigs(ctx, raise, j.cfg.Topic)
	if err != nil {
		return 0, err
	}
	if _, err := answers.On(j.cfg.Topic, func(r *kadm.AlterConfigsResponse) error { return r.Err }); err != nil {
		j.deps.Logger.Error("cannot raise the topic's "+sizeSetting+", so larger entries will be refused",
			"topic", j.cfg.Topic, "limit", limit, "wanted", maxBatchBytes, "error", err)
		return int32(limit), nil
	}
	return maxBatchBytes, nil
}
