package demo

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/recod/recod/engine"
)

// QuietUsers is how many users, from uid 1, never visit by themselves. Their pages change only by what the reader does.
const QuietUsers = 20

// The habits of a visitor.
const (
	screenful     = 6    // the items of a page that the visitor sees
	linkShare     = 0.15 // the share of visits that start from a link to the video of the moment
	poorQuality   = 0.6  // a visitor may complain of a video whose quality is below this
	dislikeChance = 0.5  // for each such video on the home page, which alone has the button for it
	mostWatches   = 4    // in one visit
	// visitsPerCraze is how many visits pass before another video is the one that everybody shares.
	visitsPerCraze = 200
)

// landingScenes are the pages that a visit can start from. Three visits in four start from home.
var landingScenes = []string{"home", "home", "home", "for_you"}

// Visitors are the site's users, who ask for pages and watch some of what they are shown.
// They react only to the videos on a page, and know nothing of experiments. They are not safe for concurrent use.
type Visitors struct {
	site   *site
	byID   map[string]*video
	engine *engine.Engine
	visits int
	shared *video // the video of the moment
}

// NewVisitors returns the visitors of the site that Generate makes. The seed decides what they do.
func NewVisitors(e *engine.Engine, seed uint64) *Visitors {
	v := &Visitors{site: newSite(time.Now()), byID: map[string]*video{}, engine: e}
	v.site.rng = rand.New(rand.NewPCG(seed, 2))
	for _, video := range v.site.videos {
		v.byID[video.id] = video
	}
	return v
}

// Run makes visits at random moments, at a mean rate, until ctx ends.
func (v *Visitors) Run(ctx context.Context, perSecond float64) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Duration(v.site.rng.ExpFloat64() / perSecond * float64(time.Second))):
			// The rules are the reader's to edit, so a scene or an event may be gone. That only ends the visit.
			_ = v.visit(ctx)
		}
	}
}

// visit has one user open a landing page or a shared link, and then go from video to video until nothing tempts them.
func (v *Visitors) visit(ctx context.Context) (err error) {
	rng := v.site.rng
	if v.visits%visitsPerCraze == 0 {
		v.shared = pick(rng, v.site.videos)
	}
	v.visits++
	uid := QuietUsers + 1 + rng.IntN(Users-QuietUsers)
	one := visit{Visitors: v, params: map[string]any{"uid": strconv.Itoa(uid)}, taste: v.site.tastes[uid-1]}
	next := v.shared.id
	if rng.Float64() >= linkShare {
		next, err = one.browse(ctx, pick(rng, landingScenes), nil)
	}
	for watches := 1; next != "" && err == nil; watches++ {
		err = one.send(ctx, "watch", next)
		if err != nil || watches == mostWatches {
			break
		}
		next, err = one.browse(ctx, "watch_next", next)
	}
	return err
}

// visit is one user's stay on the site.
type visit struct {
	*Visitors
	params map[string]any
	taste  []float64
	pageID string // of the latest page
}

// browse asks for a page, reports what the user saw of it, and returns the video that they choose, or "".
func (v *visit) browse(ctx context.Context, scene string, watching any) (chosen string, _ error) {
	page, err := v.engine.Recommend(ctx, engine.Request{Scene: scene, Params: map[string]any{"uid": v.params["uid"], "vid": watching}, Limit: screenful})
	if err != nil || len(page.Items) == 0 {
		return "", err
	}
	v.pageID = page.ID
	if err := v.send(ctx, "shown", page.IDs()...); err != nil {
		return "", err
	}
	for position, item := range page.Items {
		video := v.byID[item.ID]
		switch {
		case video == nil: // The reader has added it.
		case scene == "home" && video.quality < poorQuality && v.site.rng.Float64() < dislikeChance:
			if err := v.send(ctx, "not_interested", item.ID); err != nil {
				return "", err
			}
		case chosen == "" && v.site.rng.Float64() < v.chanceOfWatching(video, position):
			chosen = item.ID
		}
	}
	return chosen, nil
}

// chanceOfWatching is higher for a video that has appeal, is of a genre that the user likes, and is high on the page.
func (v *visit) chanceOfWatching(video *video, position int) float64 {
	return min(0.8, 0.2*video.appeal*math.Sqrt(v.taste[video.genre])) / math.Sqrt(float64(position+1))
}

func (v *visit) send(ctx context.Context, event string, items ...string) error {
	return v.engine.Record(ctx, engine.Event{Name: event, Params: v.params, Items: items, PageID: v.pageID})
}
