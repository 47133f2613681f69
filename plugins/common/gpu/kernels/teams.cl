// Teams of work-items, each of which works on one line of elements. teams.hpp sizes them.
//
// A line has `size` elements that lie `inner` apart. Where that is 1, a team's lanes are neighbours
// in the group; otherwise the teams are, so that either way neighbours read neighbours. A team past
// the last line has a line of no elements, since it must still reach every barrier.

#define TEAM_PARAMETERS Index lines, Index size, Index inner, int lanes
#define JOIN_TEAM() join_team(lines, size, inner, lanes)

typedef struct {
  Index line;
  Index size;
  Index first;  // the offset of the line's first element
  int lane;
  int lanes;
  int spacing;  // between the local ids of its lanes
  int is_leader;
} Team;

TENON_FUNCTION Team join_team(TEAM_PARAMETERS) {
  const int id = get_local_id(0);
  const int teams = (int)get_local_size(0) / lanes;
  Team team;
  team.line = (Index)get_group_id(0) * teams + (inner == 1 ? id / lanes : id % teams);
  team.lane = inner == 1 ? id % lanes : id / teams;
  team.lanes = lanes;
  team.spacing = inner == 1 ? 1 : teams;
  team.is_leader = team.lane == 0 && team.line < lines;
  team.size = team.line < lines ? size : 0;
  team.first = team.line / inner * team.size * inner + team.line % inner;
  return team;
}

// The positions in the line that are this lane's.
#define FOR_LANE(team, i) for (Index i = team.lane; i < team.size; i += team.lanes)

// Leaves in every lane's `value` the combination of them all. `shared` has LARGEST_GROUP entries.
// Two rounds of 16 need three barriers, where a tree would need ten.
#define COMBINE_LANES(team, shared, value, combine)                     \
  {                                                                     \
    const int leader = (int)get_local_id(0) - team.lane * team.spacing; \
    shared[leader + team.lane * team.spacing] = value;                  \
    barrier(CLK_LOCAL_MEM_FENCE);                                       \
    if (team.lane < 16) {                                               \
      for (int lane = team.lane + 16; lane < team.lanes; lane += 16) {  \
        value = combine(value, shared[leader + lane * team.spacing]);   \
      }                                                                 \
      shared[leader + team.lane * team.spacing] = value;                \
    }                                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                       \
    value = shared[leader];                                             \
    for (int lane = 1; lane < min(team.lanes, 16); ++lane) {            \
      value = combine(value, shared[leader + lane * team.spacing]);     \
    }                                                                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                       \
  }
