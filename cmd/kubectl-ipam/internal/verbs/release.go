package verbs

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
)

// Consequences says what releasing a claim would do.
func Consequences(c *ipam.IPAddressClaim) string {
	if c.Status.Phase != ipam.ClaimBound {
		return fmt.Sprintf("Claim %s holds no address.", c.Name)
	}
	text := fmt.Sprintf("Claim %s holds %s, which you may never get back.", c.Name, c.Status.Address)
	if users := state.Users(c); len(users) > 0 {
		text += fmt.Sprintf(" Service %s will lose it.", strings.Join(users, ", "))
	}
	return text
}

// Release deletes the claim that the user was shown, and waits until it is gone.
func (t Tenant) Release(ctx context.Context, c *ipam.IPAddressClaim) (Result, error) {
	err := write(ctx, func(ctx context.Context) error {
		return client.IgnoreNotFound(t.Client.Delete(ctx, c.DeepCopy(), client.Preconditions{UID: &c.UID}))
	})
	if err != nil {
		if mayHaveLanded(err) {
			err = withLines(err, fmt.Sprintf("The claim may have been deleted. To see: kubectl ipam why claim/%s -n %s", c.Name, t.Namespace))
		}
		return Result{}, err
	}
	if t.Timeout == 0 {
		return Result{Claim: c, Message: fmt.Sprintf("Claim %s is being released.", c.Name) + undo(c)}, nil
	}
	err = cluster.Await(ctx, t.Poll, t.Timeout, func(ctx context.Context) (bool, error) {
		now, err := t.Claim(ctx, c.Name)
		return apierrors.IsNotFound(err) || (err == nil && now.UID != c.UID), client.IgnoreNotFound(err)
	})
	if err != nil {
		return Result{}, withLines(interrupted(ctx, err),
			fmt.Sprintf("Claim %s is still being deleted, which cannot be taken back. If this lasts, run: kubectl ipam why claim/%[1]s -n %[2]s", c.Name, c.Namespace))
	}
	message := fmt.Sprintf("Claim %s is deleted.", c.Name)
	if c.Status.Phase == ipam.ClaimBound {
		message = fmt.Sprintf("Claim %s is deleted, and %s is released.", c.Name, c.Status.Address)
	}
	if users := state.Users(c); len(users) > 0 {
		message += fmt.Sprintf(" Service %s still names it.", strings.Join(users, ", "))
	}
	return Result{Claim: c, Message: message + undo(c)}, nil
}

// undo returns a further line with the command that makes the claim again.
func undo(c *ipam.IPAddressClaim) string {
	if c.Status.Phase != ipam.ClaimBound {
		return ""
	}
	command := fmt.Sprintf("kubectl ipam reserve %s -n %s --class %s --request %s", c.Name, c.Namespace, c.Status.ClassName, c.Status.Address)
	if c.Spec.Shared {
		command += " --shared"
	}
	return "\nTo get it back, for as long as the class keeps it: " + command
}
