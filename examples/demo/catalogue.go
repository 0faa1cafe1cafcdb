package demo

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	seriesCount = 120
	filmCount   = 900
)

type video struct {
	id, title string
	genre     int
	series    string
	episode   int // from 1; 0 for a film
	quality   float64
	published time.Time
	regions   string
	appeal    float64 // how readily people watch it
	next      *video  // the following episode
}

// genre is a genre's name, and the words for its titles. A title is a first word and a second word, in English or
// Chinese (ZH).
type genre struct {
	name              string
	first, second     []string
	firstZH, secondZH []string
}

var genres = []genre{
	{
		"drama",
		words("The Last|A Quiet|The Long|Another|The Forgotten|One More|The Borrowed|A Distant"),
		words("Harvest|Winter|Promise|Orchard|Letter|Crossing|Summer|Inheritance|Harbour|Goodbye"),
		words("长安|江南|北城|故园|海棠|青石巷"), words("旧事|人家|烟雨|岁月|来信|长歌"),
	},
	{
		"comedy",
		words("My Accidental|The Worst|Our Ridiculous|The Great|A Very Small|The Unlikely|Grandma's|The Office"),
		words("Wedding|Roommate|Road Trip|Bake-Off|Promotion|Holiday|Band|Makeover|Heist|Reunion"),
		words("欢乐|爆笑|糊涂|隔壁|快乐|倒霉"), words("合租记|一家人|实习生|小饭馆|办公室|婚礼"),
	},
	{
		"crime",
		words("Murder at|Shadows over|The Vanishing at|Cold Case:|Midnight at|Smoke over|Last Train to|The Witness at"),
		words("Pier Nine|Ash Lane|the Observatory|Mill Creek|the Grand Hotel|Salt Marsh|Platform Four|Black Rock|the Old Mint|Fox Hollow"),
		words("雾都|午夜|沉默|第七|暗河|无声"), words("追凶|疑案|证人|档案|迷踪|卧底"),
	},
	{
		"sci-fi",
		words("Beyond|Escape from|Signal from|Return to|The Engines of|Children of|Dawn on|The Fall of"),
		words("Europa|the Ninth Orbit|Station Zero|the Red Drift|Titan|the Outer Ring|Tomorrow|the Dark Side|Ceres|the Last Star"),
		words("星际|深空|月球|量子|银河|火星"), words("归途|信号|黎明|方舟|边境|纪元"),
	},
	{
		"documentary",
		words("Inside|The Secret Life of|Saving|A Year among|The Story of|Chasing|Mapping|Understanding"),
		words("Glaciers|Honeybees|Rivers|Lighthouses|Coral Reefs|Volcanoes|Night Trains|Old Forests|Monsoons|Bridges"),
		words("寻访|走进|守望|探秘|航拍|记录"), words("黄河|古村落|大熊猫|茶马古道|敦煌|雪山"),
	},
	{
		"food",
		words("Perfect|Ten-Minute|Street Corner|Slow|Sunday|Midnight|Five-Ingredient|Campfire"),
		words("Noodles|Dumplings|Bread|Curries|Barbecue|Pancakes|Soups|Hotpot|Pies|Pickles"),
		words("深夜|街头|家常|四季|外婆的|巷子里的"), words("面馆|小吃|火锅|味道|早餐|厨房"),
	},
	{
		"animation",
		words("The Little|The Clockwork|The Paper|The Sleepy|The Flying|The Moonlit|The Tiny|The Brave"),
		words("Dragon|Fox|Robot|Panda|Whale|Bakery|Lantern|Knight|Turtle|Circus"),
		words("小狐狸|熊猫|纸飞机|小龙|云朵|兔子"), words("历险记|奇遇记|学院|之旅|侦探社|乐园"),
	},
	{
		"sport",
		words("Road to|Inside|Miracle at|The Making of|Underdogs of|One Day at|Legends of|Countdown to"),
		words("the Final|the Marathon|the Derby|the Title Race|the Mountain Stage|the Open|the Relay|Centre Court|the Playoffs|the Regatta"),
		words("热血|冠军|少年|逆风|巅峰|街头"), words("篮球|之路|乒乓|马拉松|对决|足球"),
	},
}

// makeCatalogue makes the series, and then the films.
func (s *site) makeCatalogue() {
	taken := map[string]bool{}
	for n := range seriesCount + filmCount {
		base := video{genre: n % len(genres), appeal: 0.2 + s.rng.ExpFloat64(), regions: "cn|us|eu"}
		base.title = s.newTitle(genres[base.genre], taken)
		base.published = s.now.AddDate(0, 0, -int(min(s.rng.ExpFloat64()*200, 1500))).Truncate(24 * time.Hour)
		if s.rng.IntN(10) == 0 {
			base.regions = pick(s.rng, []string{"cn", "us", "us|eu"})
		}
		quality := 0.15 + 0.75*s.rng.Float64()
		episodes := 0
		if n < seriesCount {
			base.series = base.title
			episodes = 4 + s.rng.IntN(7)
		}
		for episode := min(1, episodes); episode <= episodes; episode++ {
			v := base
			v.id = fmt.Sprintf("v%d", len(s.videos)+1)
			v.episode = episode
			v.quality = quality + 0.1*s.rng.Float64()
			if episode > 0 {
				v.title = episodeTitle(base.title, episode)
				v.published = base.published.AddDate(0, 0, 7*(episode-episodes))
			}
			if episode > 1 {
				s.videos[len(s.videos)-1].next = &v
			}
			s.videos = append(s.videos, &v)
		}
	}
}

// newTitle returns a title that is not taken. A repeated title gets a number, as a sequel does. One title in four is
// Chinese.
func (s *site) newTitle(g genre, taken map[string]bool) string {
	base := pick(s.rng, g.first) + " " + pick(s.rng, g.second)
	if s.rng.IntN(4) == 0 {
		base = pick(s.rng, g.firstZH) + pick(s.rng, g.secondZH)
	}
	title := base
	for sequel := 2; taken[title]; sequel++ {
		title = fmt.Sprintf("%s %d", base, sequel)
	}
	taken[title] = true
	return title
}

func episodeTitle(series string, episode int) string {
	if series[0] >= utf8.RuneSelf {
		return fmt.Sprintf("%s 第%d集", series, episode)
	}
	return fmt.Sprintf("%s, Episode %d", series, episode)
}

func words(list string) []string { return strings.Split(list, "|") }
