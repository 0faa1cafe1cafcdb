package model

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/recod/recod/train/watchlog"
)

// crowds is a log of crowds that have no item in common. The first letter of an id names the crowd.
func crowds(count, usersEach, itemsEach, watchesEach int) *Trainer {
	var c watchlog.Collector
	rng := rand.New(rand.NewPCG(1, 2))
	for user := range count * usersEach {
		crowd := 'a' + user%count
		for _, item := range rng.Perm(itemsEach)[:watchesEach] {
			c.Add(fmt.Sprintf("%c%d", crowd, user), fmt.Sprintf("%c%d", crowd, item), 1)
		}
	}
	return trainerOf(&c)
}

var usualALS = ALS{Factors: 32, Sweeps: 10, Alpha: 4}

func TestALSSuitsItselfToTheSizeOfTheLog(t *testing.T) {
	for _, log := range []*Trainer{crowds(2, 6, 5, 3), crowds(4, 15, 14, 5), crowds(20, 25, 50, 5), crowds(20, 300, 30, 10)} {
		right := 0
		for user, list := range usualALS.Personal(log, 1) {
			if len(list) == 1 && log.Items[list[0].Item][0] == log.Users[user][0] && list[0].Score > 0.001 {
				right++
			}
		}
		if right < len(log.Users)*95/100 {
			t.Errorf("%d of %d users are first given an item of their own crowd", right, len(log.Users))
		}
	}
}

func TestAModelThatShrinksToNothingGivesNothing(t *testing.T) {
	log, a := crowds(20, 25, 50, 5), usualALS
	a.Lambda = 100
	ids, _ := a.Vectors(log)
	if entries := slices.Concat(a.Personal(log, 5)...); len(entries) > 0 || len(ids) > 0 {
		t.Errorf("there are %d entries and %d vectors", len(entries), len(ids))
	}
}

func TestEASEServesNoRoundedZero(t *testing.T) {
	// With lambda equal to the copies, b explains all that a and c share, so the weight between those is 0.
	for copies := 1; copies <= 30; copies++ {
		var c watchlog.Collector
		for user := range 3 * copies {
			for _, item := range []string{"abc", "ab", "bc"}[user%3] {
				c.Add(fmt.Sprint(user), string(item), 1)
			}
		}
		log, e := trainerOf(&c), EASE{Lambda: float64(copies), Size: 3}
		if lists := e.Similar(log, 5); len(lists[0]) != 2 || len(lists[1]) != 1 || len(lists[2]) != 1 {
			t.Errorf("with %d copies, the lists of %v are %v", copies, log.Items, lists)
		}
	}
}
