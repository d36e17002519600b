package client

import (
	"context"
	"errors"

	"github.com/brine/brine/framing/value"
)

// MakeToken exchanges eauth, username and password for a token.
func (c *Client) MakeToken(ctx context.Context, password *value.Map) (string, error) {
	reply, err := c.with(password).call(ctx, "mk_token", value.NewMap())
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Name == "" || err == nil && reply.Text("token") == "" {
		return "", &Refusal{"AuthenticationError", "Authentication error occurred."}
	}
	return reply.Text("token"), err
}

// Token returns what the master knows of a token: nothing, if it is not valid.
func (c *Client) Token(ctx context.Context, token string) (*value.Map, error) {
	return c.with(value.NewMap("token", token)).call(ctx, "get_token", value.NewMap())
}

func (c *Client) with(credentials *value.Map) *Client {
	other := *c
	other.Credentials = credentials
	return &other
}
